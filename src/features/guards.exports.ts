// Brings the feature's additions to the public types.
import './guards.ts';

export type { Guardrail, GuardrailReply, Guardrails, GuardrailSubject } from '../config/guards.ts';
