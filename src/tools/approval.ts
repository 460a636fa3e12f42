/** Who must approve a call or answer a question, as the runtime holds it. */
export type ApprovalPolicy = {
  by?: string;
  self?: boolean;
  confirm?: boolean;
  count?: number | ((args: unknown) => number);
  remindMs?: number;
  escalate?: { afterMs: number; by: string };
};
