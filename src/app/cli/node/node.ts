// `serve` and `worker`: a process that follows its config folder. Each good revision gets a harness of its own, which takes
// over from the last as a new node would, so that no run ever sees half of two configs.
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { configError } from '../../../base/config/source.ts';
import { messageOf } from '../../../base/errors.ts';
import type { LogEntry } from '../../../base/log.ts';
import { type CommonOptions } from '../../../kernel/cli/command.ts';
import { cancellable } from '../../../kernel/cli/live.ts';
import { remark } from '../../../kernel/cli/terminal.ts';
import { recordAudit } from '../../../kernel/runtime/trail.ts';
import { RevisionCode } from '../../../sandbox/revision-code.ts';
import { forgetModules } from '../../config/fresh-modules.ts';
import { isBeingCheckedOut, type Look, lookAt, revisionOf } from '../../config/revision.ts';
import { carryLinks } from '../../console/links.ts';
import { deploy, type Project } from '../../harness.ts';
import { configFile, loadDotEnv } from '../project.ts';
import { type Duty, Generation, storeBehind } from './generation.ts';

/** What refused a revision may pass, such as a tool server that was down. */
const TRY_AGAIN_MS = 60_000;

const readDotEnv = (folder: string): string =>
  existsSync(join(folder, '.env')) ? readFileSync(join(folder, '.env'), 'utf8') : '';

class Follower {
  current: Generation;
  readonly #config: string;
  readonly #duty: Duty;
  readonly #store: string;
  readonly #stop: AbortSignal;
  readonly #retiring = new Map<Generation, Promise<unknown>>();
  #dotEnv: string;
  #refused: { stamp: string; atMs: number } | undefined;

  constructor(config: string, duty: Duty, first: Generation, stop: AbortSignal) {
    this.#config = config;
    this.#duty = duty;
    this.#stop = stop;
    this.current = first;
    this.#store = storeBehind(first.host.deployment);
    this.#dotEnv = readDotEnv(dirname(config));
  }

  #log(entry: LogEntry): void {
    this.current.host.runtime.services.log(entry);
  }

  /** A change counts once two looks in a row agree: half a checkout may be valid, and lack its `approval`. */
  async follow(inUse: Look): Promise<void> {
    for (let seen: string | undefined = inUse.stamp; this.current.host.deployment.reloadMs !== undefined;) {
      await sleep(this.current.host.deployment.reloadMs, undefined, { signal: this.#stop }).catch(() => {});
      if (this.#stop.aborted) return;
      const before: string | undefined = seen;
      let look: Look | undefined;
      try {
        look = isBeingCheckedOut(inUse.folder) ? undefined : await lookAt(this.#config);
        seen = look?.stamp;
        this.#noticeDotEnv(inUse.folder);
        if (seen === inUse.stamp) this.#refused = undefined;
        else if (look && seen === before && this.#mayTry(look) && (await this.#take(look))) inUse = look;
      } catch (error) {
        // A folder that cannot be read may be in the middle of a change, too.
        seen = look?.stamp ?? messageOf(error);
        if (seen === before) await this.#refuse(seen, look, error);
      }
    }
  }

  #mayTry({ stamp }: Look): boolean {
    return this.#refused?.stamp !== stamp || performance.now() - this.#refused.atMs > TRY_AGAIN_MS;
  }

  #noticeDotEnv(folder: string): void {
    if (this.#dotEnv === (this.#dotEnv = readDotEnv(folder))) return;
    const message = '.env has changed, and variables cannot change while a node runs. Restart it to take them up.';
    this.#log({ level: 'warn', code: 'restart_needed', alert: true, message });
  }

  /** Returns false if the files changed while they were read. */
  async #take(look: Look): Promise<boolean> {
    const earlier = this.current;
    const before = earlier.host.deployment;
    forgetModules(look.folder);
    const deployment = await deployFollowed(this.#config, look);
    try {
      if (deployment.store !== before.store || storeBehind(deployment) !== this.#store) {
        const hint =
          'Restart the node to use another store. In a folder that is swapped, give `store` an absolute path.';
        throw configError(deployment.source, ['store'], '`store` cannot change while a node runs.', hint);
      }
      if ((await lookAt(this.#config)).stamp !== look.stamp) return await deployment.tools.close().then(() => false);
      carryLinks(before, deployment);
      this.current = await Generation.start(deployment, this.#duty, earlier);
    } catch (error) {
      await deployment.tools.close();
      throw error;
    }
    this.#retire(earlier);
    deployment.tools.report(before.tools.all);
    remark(`Revision ${deployment.revision} is in use.`);
    await this.#record(deployment.revision, 'done');
    return true;
  }

  #retire(earlier: Generation): void {
    const retired = earlier
      .retire(this.#stop)
      .catch((error: unknown) => this.#log({ level: 'warn', code: 'config_not_closed', message: messageOf(error) }))
      .then(() => this.#retiring.delete(earlier));
    this.#retiring.set(earlier, retired);
    // A permission that has been taken away must not last until the runs under way have ended.
    for (const { host } of this.#retiring.keys()) {
      const roles = host.deployment.roles as Map<string, readonly string[]>;
      roles.clear();
      for (const [role, permissions] of this.current.host.deployment.roles) roles.set(role, permissions);
    }
  }

  async #refuse(stamp: string, look: Look | undefined, error: unknown): Promise<void> {
    const isNews = this.#refused?.stamp !== stamp;
    this.#refused = { stamp, atMs: performance.now() };
    if (!isNews) return;
    const revision = look && (await revisionOf(look).catch(() => undefined));
    const why = error instanceof Error ? error.message : messageOf(error);
    const message = `${revision ? `Revision ${revision}` : 'The config folder'} is refused, and ${this.current.host.deployment.revision} stays in use. ${why}`;
    this.#log({ level: 'error', code: 'config_refused', alert: true, message });
    await this.#record(revision, 'failed');
  }

  #record(revision = 'unreadable', verdict: string): Promise<void> {
    const entry = { who: 'system', action: 'config.reload', object: revision, verdict } as const;
    return recordAudit(this.current.host, entry).catch((error: unknown) =>
      this.#log({ level: 'warn', code: 'store_unavailable', message: messageOf(error) }),
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.current.close(), ...this.#retiring.values()]);
  }
}

/** Tool files in the folder then come with their revision and not one by one, as do prompts that change with it. */
async function deployFollowed(config: string, look: Look): Promise<Project> {
  const isSuperseded = async () =>
    isBeingCheckedOut(look.folder) || (await lookAt(config).catch(() => undefined))?.stamp !== look.stamp;
  const code = new RevisionCode(look.folder, look.files);
  const deployment = await deploy(config, { digest: await revisionOf(look), code, isSuperseded });
  if (deployment.reloadMs !== undefined) deployment.tools.unwatch(deployment.source.folder);
  return deployment;
}

/** Resolves after SIGTERM or Ctrl-C, once all has been handed back. */
export async function runNode(options: CommonOptions, duty: Duty, started?: (first: Generation) => unknown) {
  const config = configFile(options);
  loadDotEnv(dirname(config));
  let unreadable: unknown;
  // Before the config is read, so that a change during the start is seen as one.
  const look = await lookAt(config).catch((error: unknown) => void (unreadable = error));
  const deployment = await (look ? deployFollowed(config, look) : deploy(config));

  const stop = new AbortController();
  process.on('SIGTERM', () => stop.abort());
  const first = await Generation.start(deployment, duty);
  const follower = new Follower(config, duty, first, stop.signal);
  if (!look) {
    const message = `The config is not reloaded, and runs record no revision: ${messageOf(unreadable)}`;
    first.host.runtime.services.log({ level: 'warn', code: 'config_not_followed', message });
  }
  async function work(): Promise<void> {
    await started?.(first);
    if (look) await follower.follow(look);
    if (!stop.signal.aborted) await once(stop.signal, 'abort');
  }
  await cancellable(
    () => stop.abort(),
    () => work().finally(() => follower.close()),
  );
}
