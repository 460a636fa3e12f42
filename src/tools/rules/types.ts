import type { RunContext } from '../run-context.ts';
import type { Action, Stage, Tests } from './guardrail.ts';

export type GuardrailSubject<Args = unknown> = {
  stage: Stage;
  /** The input, the answer, or a call's arguments as JSON. */
  text: string;
  /** For a call. */
  tool?: string;
  args: Args;
  run: RunContext;
};

/** Nothing or `true` passes, and `false` takes the guardrail's `action`. */
export type GuardrailReply =
  | void
  | boolean
  | { block: string }
  | { warn: string }
  | { ask: string }
  | { rewrite: unknown };

export type GuardrailCheck<Args = unknown> = {
  // A method, so that a tool's definition fits a list of tools with other arguments.
  /**
   * Your own test. Nothing or `true` passes. It gets `{ stage, text, tool, args, run }`, may return `{ block }`, `{
   * warn }`, `{ ask }` or `{ rewrite }`, and may run again after a crash.
   */
  check(subject: GuardrailSubject<Args>): GuardrailReply | Promise<GuardrailReply>;
}['check'];

export type GuardrailRule<Args = unknown> = Tests & {
  /** For the audit and for errors. By default its place, such as `input[0]`. */
  name?: string;
  /** `'block'` by default. */
  action?: Action;
  /** Said in place of the reason: to the model for a call, and as `run.text` for a blocked input or answer. */
  message?: string;
  /** Under an agent's `calls`: the names or globs of the tools that it is for. */
  tools?: readonly string[];
  check?: GuardrailCheck<Args>;
  /**
   * A policy in plain words, which a model applies. It also reads the start of the user's last five messages, and its
   * cost counts against the run.
   */
  judge?: string;
  /** The judge's model. By default the cheap tier, else the agent's own. */
  model?: string;
};

export type Guardrail<Args = unknown> = GuardrailRule<Args> | GuardrailCheck<Args>;

export type GuardToolKeys = {
  /** Its results may reach the session's user over HTTP. Others reach only the model and staff. */
  shown?: boolean;
  /** Only this tenant's users see and call it. */
  tenant?: string;
  /** It brings outside text in, such as a web page or a mail. A list names the only fields of the result that do. */
  untrusted?: boolean | readonly string[];
  /** It sends data out. A sensitive value that `reveal` does not allow refuses the call, and after outside text its recipient must be traced. */
  outgoing?: boolean;
  /** An `outgoing` tool always sends to the same trusted place, such as your team's channel. */
  fixedRecipient?: boolean;
  /** It is refused sensitive values as an `outgoing` tool is, and is not otherwise treated as one. */
  masked?: boolean;
  /** The arguments in which placeholders are swapped back: a list, or a map to the only kinds that may be. */
  reveal?: readonly string[] | Readonly<Record<string, string | readonly string[]>>;
  /**
   * Fields of the arguments and the result that are masked whatever they hold. A name matches at any depth. In a
   * schema, `sensitive: true`, `x-sensitive: true` or `format: password` does the same.
   */
  sensitive?: readonly string[];
  /**
   * Fields of the result, each with the permission without which it is left out. A text result that is not JSON is then
   * withheld whole.
   */
  fieldPermissions?: Readonly<Record<string, string>>;
};
