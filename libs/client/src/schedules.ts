/** Messages that an agent is sent later, once or again and again. */

import { Gateway, type GatewayConfig } from "./gateway.js";

export interface NewSchedule {
  agent: string;
  message: string;
  /** Without it, each firing gets a new thread. */
  threadId?: string;
  /** ISO 8601. Give this or `cron`. */
  at?: string;
  cron?: string;
  /** By default, the user's. */
  timezone?: string;
}

export interface Schedule {
  id: string;
  agent: string;
  message: string;
  threadId: string | null;
  /** Null if it fires once. */
  cron: string | null;
  timezone: string;
  paused: boolean;
  /** Null while it is paused. */
  nextAt: string | null;
  byModel: boolean;
  createdAt: string;
}

export interface SchedulePage {
  schedules: Schedule[];
  nextCursor: string | null;
}

const pathOf = (id: string) => `/v1/schedules/${encodeURIComponent(id)}`;

export class Schedules {
  private readonly gateway: Gateway;

  constructor(config: GatewayConfig = {}) {
    this.gateway = new Gateway(config);
  }

  /** The newest come first. */
  list(query: { cursor?: string | null; limit?: number } = {}): Promise<SchedulePage> {
    return this.gateway.get("/v1/schedules", query);
  }

  /** A repeat with the same `idempotencyKey` gives the first. */
  async create(schedule: NewSchedule, idempotencyKey?: string): Promise<Schedule> {
    const response = await this.gateway.request("/v1/schedules", {
      method: "POST",
      headers: {
        "Content-Type": "application/json",
        ...(idempotencyKey && { "Idempotency-Key": idempotencyKey }),
      },
      body: JSON.stringify(schedule),
    });
    return response.json();
  }

  pause(id: string, paused = true): Promise<Schedule> {
    return this.gateway.json("PATCH", pathOf(id), { paused });
  }

  async delete(id: string): Promise<void> {
    await this.gateway.request(pathOf(id), { method: "DELETE" });
  }
}
