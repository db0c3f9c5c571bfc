import { Component, type ReactNode } from "react";

/** Shows `instead` if drawing its children throws. */
export class Boundary extends Component<{ instead: ReactNode; children: ReactNode }, { hasFailed: boolean }> {
  state = { hasFailed: false };

  static getDerivedStateFromError(): { hasFailed: boolean } {
    return { hasFailed: true };
  }

  render(): ReactNode {
    return this.state.hasFailed ? this.props.instead : this.props.children;
  }
}
