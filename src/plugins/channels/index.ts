import {
  checkUser,
  definePlugin,
  examine,
  type Host,
  LongreinError,
  type Run,
  type Started,
} from '../../kernel/plugin/public.ts';
import type { ChannelsApi } from './api.ts';
import { asksItsUser, postCard } from './cards.ts';
import type { ChannelHost } from './channel.ts';
import { configKeys } from './config.ts';
import type { RunningChannel } from './running.ts';
import { ChannelStore } from './store.ts';
import { tables } from './tables.ts';

const POLL_MS = 500;
const RECONNECT_MS = 5000;

function notForUsers(): never {
  throw new LongreinError('forbidden', 'Channels are not for users to operate.', 'Use the harness itself.');
}

function readLink(options: Parameters<ChannelsApi['link']>[1]) {
  const { thread, session } = options;
  if (![thread, session].every((it) => typeof it === 'string' && it !== ''))
    throw new LongreinError('invalid_options', 'A link needs a `thread` and a `session`.', 'Pass both as text.');
  return { thread, session, user: checkUser('user' in options ? options.user : { id: 'local' }) };
}

async function flush(channels: readonly RunningChannel[]): Promise<void> {
  for (const channel of channels) channel.work();
  await Promise.all(channels.map((channel) => channel.settled()));
}

/** A delegated run has a session of its own, which no thread shows. */
async function topRun(host: Host, runId: string): Promise<Run> {
  const run = await host.harness().runs.get(runId);
  return run.parentRunId ? topRun(host, run.parentRunId) : run;
}

function runChannels(
  host: Host,
  channels: ReadonlyMap<string, RunningChannel>,
  store: ChannelStore,
): Pick<Started<Record<never, never>>, 'accept' | 'onReply' | 'onWait' | 'jobs' | 'close'> {
  const all = [...channels.values()];
  return {
    accept(_given, task) {
      for (const { restoredRuns } of all)
        if (restoredRuns.has(task.runId)) task.restoredFrom = restoredRuns.get(task.runId);
    },
    async onReply(reply) {
      const place = await store.placeOf(reply);
      if (place) await channels.get(place.channel)?.reply(place.thread, reply);
    },
    async onWait({ wait }) {
      const occasion = `${wait.reminders ?? 0} ${wait.escalatedTo ?? ''}`;
      if (asksItsUser(wait)) {
        const place = await store.placeOf(await topRun(host, wait.runId));
        const channel = place && channels.get(place.channel);
        if (channel) await postCard(channel, place.thread, wait, occasion);
      } else if (wait.actions.length > 0 || wait.kind === 'transfer')
        for (const channel of all) {
          const { waits, tenant } = channel.settings;
          if (waits && tenant === wait.user.tenant) await postCard(channel, waits.thread, wait, occasion);
        }
    },
    jobs: [
      ...all
        .filter(({ transport, settings }) => transport.listen && (settings.agent ?? settings.waits))
        .map(({ name, transport }) => ({
          name: `channel ${name}`,
          everyMs: RECONNECT_MS,
          run: ({ signal, until }: { signal: AbortSignal; until?: 'idle' }) => until ?? transport.listen?.(signal),
        })),
      {
        name: 'channels',
        everyMs: POLL_MS,
        run: ({ until }) => (until ? flush(all) : all.forEach((channel) => channel.work())),
      },
      { name: 'old channel messages', everyMs: 3_600_000, run: () => store.prune() },
    ],
    close: () => Promise.all(all.map((channel) => channel.settled())),
  };
}

export const channelsPlugin = definePlugin({
  name: 'channels',
  config: configKeys,
  tables,
  routes: async () => (await import('./routes.ts')).routes,
  async configure({ config, agents, configError }) {
    const written = Object.entries(config.channels ?? {});
    for (const [name, { agent }] of written)
      if (agent !== undefined && !agents.has(agent))
        throw configError(
          ['channels', name, 'agent'],
          `"${agent}" is not an agent.`,
          `Name one under \`agents\`: ${[...agents.keys()].join(', ')}.`,
        );
    const running = written.length > 0 ? await import('./running.ts') : undefined;

    return {
      checks: {
        async doctor() {
          const { checkChannel } = await import('./transports/index.ts');
          return (await Promise.all(written.map(([name, it]) => examine(`channel ${name}`, checkChannel(it))))).flat();
        },
      },
      start(host) {
        const store = new ChannelStore(host);
        const channels = new Map(
          running &&
            written.map(([name, it]) => [name, new running.RunningChannel(name, it, host as ChannelHost, store)]),
        );
        function find(name: string): RunningChannel {
          const channel = channels.get(name);
          if (channel) return channel;
          throw new LongreinError('unknown_channel', 'There is no such channel.', 'Name one under `channels`.');
        }
        const api: ChannelsApi = {
          webhook: async (name, request) => find(name).webhook(request),
          flush: () => flush([...channels.values()]),
          link: (name, options) =>
            host.operate(async () => {
              const { thread, ...home } = readLink(options);
              await store.link(home, { channel: find(name).name, thread });
            }),
        };
        return {
          ...(running && runChannels(host, channels, store)),
          api: (viewer): { channels: ChannelsApi } => ({
            channels: viewer ? { webhook: notForUsers, link: notForUsers, flush: notForUsers } : api,
          }),
          restored: (_erasures, backupAt) => store.doubtAll(backupAt),
          middleware: {
            forgetSession: (session) => store.forget(session),
            async *exportUser(user) {
              const json = await store.allOf(user);
              if (json.length > 0) yield { path: 'channels.json', json };
            },
          },
        };
      },
    };
  },
});
