import { useQuery } from "@tanstack/react-query";
import { get, signIn as send, write } from "./client";
import { IDENTITY, queryClient } from "./queries";
import type { Identity } from "./types";

export const useIdentity = () =>
  useQuery({ queryKey: IDENTITY, queryFn: ({ signal }) => get<Identity>("identity", {}, signal), staleTime: 60_000 });

/** Nothing that was read with another key may stay. */
const forget = (): Promise<void> => queryClient.resetQueries();

export const signIn = (key: string): Promise<void> => send(key).then(forget);

export const signOut = (): Promise<void> => write("DELETE", "sign-in", {}).then(forget);
