// What the parts of one channel share.
import type { Host, OpenedArtifact, User } from '../../kernel/plugin/public.ts';
import type { ChannelSettings } from './config.ts';
import type { ChannelStore } from './store.ts';
import type { Transport } from './transport.ts';

/** What channels use of the other plug-ins' members. */
export type ChannelHost = Host<
  ReturnType<Host['harness']> & {
    artifacts: { get(id: string, options: { user: User; filesOnly: true }): Promise<OpenedArtifact> };
  }
>;

export type Channel = {
  readonly name: string;
  readonly settings: ChannelSettings;
  readonly host: ChannelHost;
  readonly store: ChannelStore;
  readonly transport: Transport;
  /** For the runs that are being submitted from a backup's queue: when that backup was made. */
  readonly restoredRuns: Map<string, string>;
  /** Something has been added to the queue. */
  wake(): void;
};

export function alert({ host, name }: Channel, code: string, problem: string, subject = name): void {
  host.log({ level: 'error', code, alert: true, subject, message: `Channel "${name}": ${problem}` });
}

/** Gives up on a call to the platform after the channel's timeout. */
export async function inTime<Result>({ host, settings }: Channel, call: () => Promise<Result>): Promise<Result> {
  const late = Promise.withResolvers<never>();
  const cancel = host.clock.after(settings.timeout, () =>
    late.reject(new Error('The platform did not answer in time.')),
  );
  try {
    return await Promise.race([call(), late.promise]);
  } finally {
    cancel();
  }
}
