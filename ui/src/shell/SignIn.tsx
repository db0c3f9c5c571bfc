import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import { signIn, useIdentity } from "../api/identity";
import { Input } from "../components/Fields";
import { Page } from "../components/Page";
import { Problem } from "../components/States";

/** Stands in for its children while the daemon wants a key. The address stays, so a shared link opens afterwards. */
export function SignIn({ children }: { children: ReactNode }): ReactNode {
  const { error } = useIdentity();
  const attempt = useMutation({ mutationFn: signIn, gcTime: 0 });
  if (!(error instanceof ApiError && error.status === 401)) return children;
  return (
    <main className="sign-in">
      <Page title="Sign in to mcpd">
        <form className="card stack" action={(fields) => attempt.mutate(String(fields.get("key")).trim())}>
          <Input label="Key" name="key" type="password" autoComplete="current-password" pattern="[ -~]+" required />
          <Problem error={attempt.error} />
          <button type="submit" className="primary" disabled={attempt.isPending}>
            Sign in
          </button>
          <p className="faint">
            An admin makes one with <code>mcpd keys create</code>. It needs the role <code>read</code>, and{" "}
            <code>operator</code> to steer runs.
          </p>
        </form>
      </Page>
    </main>
  );
}
