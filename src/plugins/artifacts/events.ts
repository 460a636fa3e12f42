import type { Artifact } from '../../base/artifact.ts';
import { defineEvents } from '../../kernel/runtime/fold/plugin-events.ts';

export type ArtifactEvent = { type: 'artifact.stored'; artifact: Artifact };

export type ArtifactState = {
  /** What the run that was started last has stored. */
  runArtifacts: Artifact[];
};

export const artifactEvents = defineEvents<ArtifactEvent, ArtifactState>({
  name: 'artifacts',
  version: 1,
  initial: () => ({ runArtifacts: [] }),
  runFields: ['runArtifacts'],
  reducers: {
    'artifact.stored': ({ runArtifacts }, { artifact }) => void runArtifacts.push(artifact),
    'run.started': (own) => void (own.runArtifacts = []),
  },
  view({ runArtifacts }, run) {
    run.artifacts = runArtifacts.map((artifact) => ({ ...artifact }));
  },
  details: { 'artifact.stored': ({ artifact }) => `${artifact.name} (${artifact.bytes} bytes)` },
});
