export interface Outgoing {
  method: string;
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

/** An authenticated connection to one API server. */
export interface Connection {
  readonly server: string;
  readonly proxied?: boolean;
  /** The namespace of the pod that keywake runs in; absent outside a cluster. */
  readonly podNamespace?: string;
  /** The namespace that the kubeconfig's context names, if any. */
  readonly namespace?: string;
  /** Sends one request with current credentials. `path` starts with a slash and includes the query. */
  send(path: string, request: Outgoing): Promise<Response>;
  /** Sends later requests over new sockets, because the pooled ones may have gone silent. */
  reconnect(): void;
  close(): void;
}
