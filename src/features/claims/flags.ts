export const REGION = { kind: "text", required: true, description: "A machine-wide name, usually a path" } as const;

export const OWNER_FLAG = {
  kind: "integer",
  hint: "PID",
  min: 1,
  description: "The owner (default: GOVERN_CLAIM_PID, GOVERN_OWNER_PID, CLAUDE_PID, else the caller)",
} as const;

/** Leases are kept in whole seconds, and a short one must not become none. */
export function leaseSeconds(ms: number | undefined): number | undefined {
  return ms === undefined ? undefined : Math.ceil(ms / 1000);
}
