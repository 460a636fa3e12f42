import { configError, type Source, spell } from '../../base/config/source.ts';
import { examine } from '../../kernel/cli/finding.ts';
import { definePlugin, type Host, perHost } from '../../kernel/plugin/plugin.ts';
import type { Readers } from '../../readers/document.ts';
import type { Masker } from '../masking/masker.ts';
import { artifactsApi } from './api.ts';
import { artifactsSchema } from './config.ts';
import { artifactEvents } from './events.ts';
import { RunArtifacts } from './run-artifacts.ts';
import type { BucketSettings } from './s3.ts';
import { tables } from './tables.ts';

const LARGE_BYTES = 256 * 1024;
const SWEEP_EVERY_MS = 3_600_000;

async function openBucket(artifacts: BucketSettings & { above?: number }, source: Source) {
  if (!artifacts.accessKeyId !== !artifacts.secretAccessKey) {
    const problem = `\`artifacts\` has only one of \`${spell(source, 'accessKeyId')}\` and \`${spell(source, 'secretAccessKey')}\`.`;
    throw configError(source, ['artifacts'], problem, "Give both, or neither to use AWS's usual credentials.");
  }
  const [{ S3Bucket }, { ArtifactObjects }] = await Promise.all([import('./s3.ts'), import('./objects.ts')]);
  const bucket = await S3Bucket.open(artifacts);
  const objectsOf = ({ database, journal }: Host) =>
    new ArtifactObjects(bucket, artifacts.above ?? LARGE_BYTES, database, journal.clock);
  return { bucket, objectsOf };
}

export const artifactsPlugin = definePlugin({
  name: 'artifacts',
  routes: async () => (await import('./routes.ts')).artifactRoutes,
  tables,
  config: {
    /** Artifacts of more than `above` bytes (256 KB) go, encrypted, to this S3-compatible bucket. */
    artifacts: artifactsSchema.optional(),
  },
  events: artifactEvents,
  async configure({ config, deployment }, { masker, readers }: { masker?: Masker; readers?: Readers }) {
    const { bucket, objectsOf } = (config.artifacts && (await openBucket(config.artifacts, deployment.source))) ?? {};
    const artifactsOf = perHost((host) => new RunArtifacts(host, objectsOf?.(host), masker, readers));
    return {
      provides: { bucket, artifactsOf },
      checks: bucket && {
        doctor: () =>
          examine(
            'artifacts',
            bucket.probe().then(() => `${bucket.where} can be written, read, listed and deleted from`),
          ),
      },
      start(host) {
        const artifacts = artifactsOf(host);
        const { objects } = artifacts;
        return {
          middleware: {
            callFields: (scope, call) => ({ artifacts: artifacts.forCall(scope, call) }),
            async childEnded(scope, { sessionId }) {
              const child = await scope.services.records.state(sessionId);
              for (const artifact of child ? artifactEvents.of(child).runArtifacts : [])
                artifacts.list(scope, artifact);
            },
            forgetSession: (session) => artifacts.forgetSession(session),
            async *exportUser(user) {
              const owner = artifacts.ownerOf(user);
              for (const id of await artifacts.store.idsOf(owner)) {
                const { name, data } = await artifacts.store.get(owner, id);
                yield { path: ['files', id, name], data };
              }
            },
          },
          api: (viewer) => ({ artifacts: artifactsApi(host, artifacts, masker, viewer) }),
          jobs: objects && [{ name: 'object-sweep', everyMs: SWEEP_EVERY_MS, run: () => objects.sweep() }],
          close: () => bucket?.close(),
        };
      },
    };
  },
});
