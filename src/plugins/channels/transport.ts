// What the inbox and the outbox need of a platform.
import { messageOf } from '../../kernel/plugin/public.ts';

/** Who wrote or clicked. Only `id` is the platform's word: people choose their own `name`. */
export type Sender = { id: string; name?: string; email?: string };

/** `ref` is the transport's own note of how to get the bytes. */
export type RemoteFile = { name: string; mediaType?: string; ref: string };
export type File = { name: string; mediaType: string; data: Uint8Array };

/** As the `chat` adapters have it. */
export const LARGEST_FILE_BYTES = 25 * 2 ** 20;

export type Incoming = {
  /** The same in each delivery, and unique within the thread. */
  id: string;
  /** Where an answer goes. */
  thread: string;
  /** What makes one session, if that is not the thread. */
  conversation?: string;
  sender: Sender;
  sentAtMs: number;
  text: string;
  files: RemoteFile[];
  /** It was said in a group, and not to the agent. */
  isAside?: boolean;
  isUnsupported?: boolean;
  /** Nothing proves who sent it. */
  isUnverified?: boolean;
};

export type Addressee = Pick<Incoming, 'thread' | 'conversation' | 'sender'>;

/** Each resolves once that is committed. Only then may the platform be acknowledged. */
export type Sink = {
  receive(message: Incoming): Promise<void>;
  refuse(reason: string): Promise<void>;
  /** The platform took a post for that sender, and says afterwards that it cannot deliver it. */
  undelivered(to: Addressee, reason: string): void;
};

/** A card has `buttons`, if only an empty list. A click on one arrives as a message whose text is its `command`. */
export type Post = { text: string; buttons?: { label: string; command: string }[] } | { file: File };

export type Transport = {
  /** In characters, for one message and for one with buttons. */
  longestText: number;
  longestCard?: number;
  /** For this long, the platform drops a post whose key it has had. */
  keyHoldsMs?: number;
  /** Its messages may hold others' words, and their sender is not there to confirm a call. */
  isMail?: true;
  webhook?(request: Request): Promise<Response>;
  /** Receives until the signal aborts or the connection ends. */
  listen?(signal: AbortSignal): Promise<void>;
  download(file: RemoteFile): Promise<Uint8Array>;
  /** Tries once, and gives the message's id. Any error but a `NotSent` leaves its fate unknown. */
  send(thread: string, post: Post, key: string): Promise<string>;
  edit?(thread: string, id: string, post: Post): Promise<unknown>;
  /** All that the bot has posted there since then, or nothing if the platform cannot tell. */
  posted?(thread: string, sinceMs: number): Promise<{ id: string; text: string }[] | undefined>;
  /** For `doctor`. It says what works, and posts nothing. */
  check(): Promise<string>;
};

/** The platform surely did not take it: it is `busy` or `down` for now, or has `refused` it for good. */
export class NotSent extends Error {
  readonly why: 'busy' | 'down' | 'refused';
  readonly retryAfterMs: number | undefined;

  constructor(why: NotSent['why'], cause: unknown, retryAfterMs?: number) {
    super(messageOf(cause));
    this.why = why;
    this.retryAfterMs = retryAfterMs;
  }
}

/** Libraries wrap the socket's error under several names. */
function neverConnected(error: unknown): boolean {
  if (typeof error !== 'object' || !error) return false;
  const { code, syscall, cause, original, originalError } = error as Record<string, unknown>;
  if (syscall === 'connect' || syscall === 'getaddrinfo') return true;
  if (code === 'ECONNREFUSED' || code === 'UND_ERR_CONNECT_TIMEOUT') return true;
  return [cause, original, originalError].some(neverConnected);
}

/** A `NotSent` where the HTTP status or the error shows that. After a 500, 502 or 504 the message may be there. */
export function classify(error: unknown, status?: number): unknown {
  if (status === 429) return new NotSent('busy', error);
  if (status === 401 || status === 503 || neverConnected(error)) return new NotSent('down', error);
  return status !== undefined && status >= 400 && status < 500 ? new NotSent('refused', error) : error;
}
