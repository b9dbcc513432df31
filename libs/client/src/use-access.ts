import { useEffect, useMemo, useRef } from "react";
import type { GatewayConfig } from "./gateway.js";

/** One stable config that always uses the latest props, so that a renewed token restarts nothing. */
export function useAccess(config: GatewayConfig): GatewayConfig {
  const latest = useRef(config);
  useEffect(() => {
    latest.current = config;
  });
  return useMemo(
    () => ({
      baseUrl: config.baseUrl,
      token() {
        const { token } = latest.current;
        return typeof token === "function" ? token() : token;
      },
      fetch(url, init) {
        const { headers: given, fetch: send = fetch } = latest.current;
        const headers = new Headers(given);
        for (const [name, value] of new Headers(init.headers)) headers.set(name, value);
        return send(url, { ...init, headers });
      },
    }),
    [config.baseUrl],
  );
}
