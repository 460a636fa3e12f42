import type { Declaration, Host } from '../../kernel/plugin/plugin.ts';
import type { SignedIn as SignedInTo } from '../../kernel/plugin/route.ts';
import type { SentRequest } from '../../plugins/evals/request.ts';
import type { Masker } from '../../plugins/masking/masker.ts';
import type { Fleet } from '../../plugins/redis/shared.ts';
import type { Revocations } from '../../plugins/revocations/revocations.ts';
import type { Harness } from '../api.ts';
import type { ConsoleSettings } from '../console/config.ts';

export type SignedIn = SignedInTo<Harness>;

export type Needs = {
  /** Their routes are served. */
  plugins: readonly Pick<Declaration, 'name' | 'routes'>[];
  fleetOf?: (host: Host) => Fleet;
  /** Guardrails judge what users say. */
  screensInput: boolean;
  revocationsOf(host: Host): Revocations;
  console: ConsoleSettings;
  masker?: Masker;
  sentRequest(host: Host, runId: string, number: number): Promise<SentRequest>;
};

/** The host, with what the server was given. */
export type ServerHost = Omit<Host, 'harness'> & {
  harness(this: void): Harness & ReturnType<Host['harness']>;
} & Needs &
  Partial<Fleet>;
