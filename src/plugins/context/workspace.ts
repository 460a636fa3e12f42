import { type Artifact, isViewable, type OpenedArtifact } from '../../base/artifact.ts';
import { codeOf, type LongreinError } from '../../base/errors.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Route } from '../../models/gateway.ts';
import { readerFor, type Readers } from '../../readers/document.ts';
import type { RunArtifacts } from '../artifacts/run-artifacts.ts';
import type { Masker } from '../masking/masker.ts';
import type { ContextSettings } from './config.ts';
import { contextEvents } from './events.ts';
import { largestInline } from './window.ts';

export type Needs = { masker?: Masker; cheapRoutes?: readonly Route[]; artifactsOf(host: Host): RunArtifacts };

/** What the plug-in's parts need to know of the run that they serve. */
export class Workspace {
  readonly host: Host;
  readonly artifacts: RunArtifacts;
  readonly readers: Readers;
  readonly #needs: Needs;
  /** A run reads a long file part by part, and it is parsed once. */
  readonly #lastRead = new WeakMap<RunScope, { id: string; text: string }>();
  readonly #settings: ReadonlyMap<string, ContextSettings>;

  constructor(host: Host, needs: Needs, settingsByAgent: ReadonlyMap<string, ContextSettings>, readers: Readers) {
    this.readers = readers;
    this.host = host;
    this.artifacts = needs.artifactsOf(host);
    this.#needs = needs;
    this.#settings = settingsByAgent;
  }

  settingsOf({ run: { task } }: RunScope): ContextSettings {
    return (task.kind === 'agent' && this.#settings.get(task.name)) || {};
  }

  /** A workflow has none. */
  routesOf({ run }: RunScope): readonly Route[] {
    const agent = run.task.kind === 'agent' ? this.host.deployment.agents.get(run.task.name) : undefined;
    return agent?.stages?.get(run.stage ?? '')?.routes ?? agent?.routes ?? [];
  }

  /** For summaries and extraction: the cheap models, then the agent's own. */
  sideRoutesOf(scope: RunScope): readonly Route[] {
    return [...new Set([...(this.#needs.cheapRoutes ?? []), ...this.routesOf(scope)])];
  }

  /** The part of a model's window that this run uses. */
  windowOf(scope: RunScope, modelWindow = this.routesOf(scope)[0]?.contextWindow ?? Infinity): number {
    const { cappedWindow = Infinity } = contextEvents.of(scope.session.state);
    return Math.min(modelWindow, this.settingsOf(scope).window ?? Infinity, cappedWindow);
  }

  largestInline(scope: RunScope): number {
    return largestInline(this.windowOf(scope));
  }

  /** The file's text, unmasked, or why it has none. */
  async textOf(scope: RunScope, file: OpenedArtifact): Promise<string | LongreinError> {
    const last = this.#lastRead.get(scope);
    if (last?.id === file.id) return last.text;
    const { readDocument } = await import('../../readers/read.ts');
    try {
      const { text } = await readDocument(file, { readers: this.readers, signal: scope.stopping });
      this.#lastRead.set(scope, { id: file.id, text });
      return text;
    } catch (error) {
      if (codeOf(error) !== 'unreadable_file') throw error;
      return error as LongreinError;
    }
  }

  /** Whether models get the file itself. A reader of the user's own takes its place. */
  sendsAsFile(file: Artifact): boolean {
    return isViewable(file.mediaType) && !readerFor(file, this.readers);
  }

  /** A text is masked before it is cut, since half a card number would not be recognised. */
  mask(scope: RunScope, text: string): string {
    return this.#needs.masker?.forModel(scope, text) ?? text;
  }

  /** A user may see the sensitive values of a file that they attached. */
  noteAttached(scope: RunScope, text: string): void {
    this.#needs.masker?.noteOwn(scope, text);
  }
}
