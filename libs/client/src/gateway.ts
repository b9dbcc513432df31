/** Requests to a gateway, and its errors. */

export interface GatewayConfig {
  /** The gateway's address. Leave it out in a page that the gateway's own origin serves. */
  baseUrl?: string;
  /** A function is asked before each request, so a token may be renewed during a run. */
  token?: string | (() => string | undefined | Promise<string | undefined>);
  headers?: Record<string, string>;
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

/** An HTTP error. A proxy's own error page has the code `http_error`. */
export class Problem extends Error {
  override name = "Problem";

  constructor(
    readonly status: number,
    readonly code: string,
    detail: string,
    readonly field?: string | undefined,
    readonly retryAfterSeconds?: number | undefined,
  ) {
    super(detail);
  }
}

export class Gateway {
  readonly baseUrl: string;

  constructor(private readonly config: GatewayConfig = {}) {
    this.baseUrl = (config.baseUrl ?? "").replace(/\/+$/, "");
  }

  /** Rejects with a `Problem` unless the status is 2xx. */
  async request(path: string, init: RequestInit = {}): Promise<Response> {
    const { token, fetch: send = fetch } = this.config;
    const headers = new Headers(this.config.headers);
    for (const [name, value] of new Headers(init.headers)) headers.set(name, value);
    const bearer = typeof token === "function" ? await token() : token;
    if (bearer) headers.set("Authorization", `Bearer ${bearer}`);
    const response = await send(this.baseUrl + path, { ...init, headers });
    if (!response.ok) throw await problemOf(response);
    return response;
  }

  /** Leaves null and undefined values out of the query. */
  get<T>(path: string, query: object = {}): Promise<T> {
    const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
    return this.json("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
  }

  async json<T>(method: string, path: string, body?: object): Promise<T> {
    const content = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
    return (await this.request(path, { method, ...content })).json();
  }
}

async function problemOf(response: Response): Promise<Problem> {
  const document = await response.json().catch(() => null);
  return new Problem(
    response.status,
    document?.code ?? "http_error",
    document?.detail ?? `The server answered ${response.status} ${response.statusText}`.trim(),
    document?.field ?? undefined,
    Number(response.headers.get("Retry-After")) || undefined,
  );
}
