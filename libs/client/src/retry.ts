/** Waiting out a network or a gateway that is away. */

import { Problem } from "./gateway.js";

export interface Patience {
  /** How long to keep trying while the gateway cannot be reached. Default 120. */
  patienceSeconds?: number;
  /** A stream that is silent for this long is taken for dead. Default 45: three missed keep-alives. */
  silenceSeconds?: number;
  /** Told when the connection is lost, and when it is back. */
  onConnection?: (connected: boolean) => void;
}

const PASSING = [502, 503, 504];

export class Retrier {
  private failures = 0;
  private firstFailedAt = 0;
  private lost = false;

  constructor(
    private readonly patience: Patience,
    private readonly signal?: AbortSignal,
  ) {}

  /** For a request that is harmless to repeat. */
  async insist<T>(attempt: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        const result = await attempt();
        this.succeeded();
        return result;
      } catch (error) {
        await this.failed(error);
      }
    }
  }

  /** The gateway has answered. That alone does not renew the patience, since it may hang up at once. */
  connected(): void {
    if (this.lost) this.patience.onConnection?.(true);
    this.lost = false;
  }

  succeeded(): void {
    this.connected();
    this.failures = 0;
  }

  /** Resolves when it is time to try again, or rejects if there is no point. */
  async failed(error: unknown): Promise<void> {
    this.signal?.throwIfAborted();
    if (error instanceof Problem && !PASSING.includes(error.status)) throw error;
    if (this.failures++ === 0) this.firstFailedAt = Date.now();
    if (!this.lost) this.patience.onConnection?.(false);
    this.lost = true;
    if (Date.now() - this.firstFailedAt >= (this.patience.patienceSeconds ?? 120) * 1000) throw error;
    const asked = error instanceof Problem ? error.retryAfterSeconds : undefined;
    const backoff = Math.min(0.1 * 2 ** this.failures, 4) * (0.5 + Math.random() / 2);
    await new Promise((resolve) => setTimeout(resolve, (asked ?? backoff) * 1000));
    this.signal?.throwIfAborted();
  }
}
