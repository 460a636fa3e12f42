// What a tool may return or throw besides a plain result.
import { ToolError } from '../base/errors.ts';
import type { FilePart } from '../base/messages/message.ts';
import { type Duration, toMs } from '../base/units.ts';
import type { JsonSchema } from '../models/model.ts';
import type { ApprovalPolicy } from './approval.ts';

export type Parking = {
  /**
   * A `timer` ends with no result when its time has come. A `review` ends as a person decides. A `callback` ends with
   * what is sent to the call's token. A `child` call is run again when that run has ended. A `transfer` holds the session for a person.
   */
  kind: 'timer' | 'review' | 'callback' | 'child' | 'transfer';
  message: string;
  /** From now. */
  withinMs?: number;
  /** Ends a `timer` early, with its data as the result. */
  signal?: string;
  /** In place of `withinMs`. */
  untilMs?: number;
  /** For a `review`. */
  policy?: ApprovalPolicy;
  /** Shown to whoever looks at the wait. */
  args?: unknown;
  background?: boolean;
  childRunId?: string;
};

/** Returned by a tool whose call goes on elsewhere. The call becomes a wait, and holds no process. */
export class Parked {
  readonly parking: Parking;

  constructor(parking: Parking) {
    this.parking = parking;
  }
}

const DEFAULT_CALLBACK_MS = 86_400_000;

export type LaterOptions = {
  /** The deadline, 24 hours by default. After it a write's outcome is unknown, and a read has failed. */
  within?: Duration;
  /** The model is told "pending" and the conversation goes on. The result starts a new turn. */
  background?: boolean;
  message?: string;
};

/** Return this from `execute` to say "started": the result will be sent to `call.callbackToken`. */
export function later({ within = DEFAULT_CALLBACK_MS, background, message = 'Started.' }: LaterOptions = {}): Parked {
  const withinMs = toMs(within);
  if (withinMs === undefined) throw new TypeError(`later({ within }) needs a duration such as '2h', not ${within}.`);
  return new Parked({ kind: 'callback', message, withinMs, background });
}

export class WithFiles {
  readonly value: unknown;
  readonly files: FilePart[];

  constructor(value: unknown, files: FilePart[]) {
    this.value = value;
    this.files = files;
  }
}

/** A result with images or documents for the model to look at. */
export const withFiles = (value: unknown, files: FilePart[]): WithFiles => new WithFiles(value, files);

/** Thrown by `call.credential`. The run waits until the user has connected the service. */
export class MissingCredential extends ToolError {
  readonly credential: string;

  constructor(credential: string) {
    super(`The user has not authorized "${credential}".`);
    this.credential = credential;
  }
}

export type InputRequest = {
  message: string;
  /** What the answer must fit. */
  schema?: JsonSchema;
  /** In place of a form: a page at which the user is to do something. */
  url?: string;
  /** Comes back with the answer, in any process. */
  state: unknown;
};

/** Thrown by a call that has done nothing yet. The run waits for its user, and the call starts again with `call.reply`. */
export class MissingInput extends ToolError {
  readonly request: InputRequest;

  constructor(request: InputRequest) {
    super(`The user must first answer: ${request.message}`);
    this.request = request;
  }
}
