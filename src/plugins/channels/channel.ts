// What the parts of one channel share.
import type { NewArtifact, OpenedArtifact } from '../../base/artifact.ts';
import type { User } from '../../base/identity.ts';
import { attempt } from '../../base/resilience/deadline.ts';
import type { Agents } from '../../kernel/agents/config.ts';
import type { KernelApi } from '../../kernel/api/harness.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { Workflows } from '../../kernel/workflows/config.ts';
import type { ChannelSettings } from './config.ts';
import type { ChannelStore } from './store.ts';
import type { Transport } from './transport.ts';

type TaskKeys = { attachments?: NewArtifact[]; untrusted?: boolean; unattended?: boolean };

/** What channels use of the other plug-ins' members. */
export type ChannelHost = Host<
  KernelApi<Agents, Workflows, TaskKeys> & {
    artifacts: { get(id: string, options: { user: User }): Promise<OpenedArtifact> };
  }
>;

export type Channel = {
  readonly name: string;
  readonly settings: ChannelSettings;
  readonly host: ChannelHost;
  readonly store: ChannelStore;
  readonly transport: Transport;
  /** Something has been added to the queue. */
  wake(): void;
};

export function alert({ host, name }: Channel, code: string, problem: string, subject = name): void {
  host.runtime.services.log({ level: 'error', code, alert: true, subject, message: `Channel "${name}": ${problem}` });
}

/** Gives up on a call to the platform after the channel's timeout. */
export async function inTime<Result>({ host, settings }: Channel, call: () => Promise<Result>): Promise<Result> {
  const outcome = await attempt(call, host.journal.clock, settings.timeout);
  if (outcome.ended === 'returned') return outcome.value;
  throw outcome.ended === 'threw' ? outcome.error : new Error('The platform did not answer in time.');
}
