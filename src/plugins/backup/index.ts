// What is kept outside the store: large artifacts, backups, and the list of what has been erased since.
import { isAbsolute, resolve } from 'node:path';
import * as z from 'zod';
import type { ArtifactObjects } from '../artifacts/objects.ts';
import * as field from '../../base/config/fields.ts';
import { configError, spell } from '../../base/config/source.ts';
import type { S3Bucket, BucketSettings } from '../artifacts/s3.ts';
import type { BackupReport } from './backup.ts';
import { defineFeature, type Host } from '../../kernel/plugin/plugin.ts';

declare module '../../app/config/config.ts' {
  interface Config<A, W> {
    /** Artifacts of more than `above` bytes (256 KB) go, encrypted, to this S3-compatible bucket. */
    artifacts?: BucketSettings & {
      /** Smaller artifacts stay in the store. 256 KB by default. */
      above?: number;
    };
    /** A folder that outlives the store. By default the `artifacts` bucket, or for SQLite a folder beside the store. */
    erasures?: string;
  }
}

declare module '../../kernel/deployment.ts' {
  interface Deployment {
    bucket?: S3Bucket;
    objectsOf?: (host: Host) => ArtifactObjects;
    /** Where the list of erasures is kept. */
    erasures?: string | S3Bucket;
  }
}

declare module '../audit/api.ts' {
  interface StoreApi {
    /** Writes the whole store, as of one moment, to a new file that the master key opens. */
    backup(file: string): Promise<BackupReport>;
  }
}

const LARGE_BYTES = 256 * 1024;

const artifactsSchema = z.strictObject({
  bucket: field.readAs("a bucket's name, with no s3:// and no path", (value) =>
    typeof value === 'string' && /^[\w.-]+$/.test(value) ? value : undefined,
  ),
  prefix: field.text.optional(),
  endpoint: field
    .readAs('an http:// or https:// URL', (value) =>
      typeof value === 'string' && /^https?:$/.test(URL.parse(value)?.protocol ?? '') ? value : undefined,
    )
    .optional(),
  region: field.name.optional(),
  accessKeyId: field.name.optional(),
  secretAccessKey: field.name.optional(),
  above: field.number('a number of bytes', (value) => Number.isInteger(value) && value >= 0).optional(),
});

export const storage = defineFeature({
  configKeys: { artifacts: artifactsSchema.optional(), erasures: field.name.optional() },
  async configure({ config: { artifacts, erasures }, deployment, source }) {
    if (artifacts) {
      if (!artifacts.accessKeyId !== !artifacts.secretAccessKey) {
        const problem = `\`artifacts\` has only one of \`${spell(source, 'accessKeyId')}\` and \`${spell(source, 'secretAccessKey')}\`.`;
        throw configError(source, ['artifacts'], problem, "Give both, or neither to use AWS's usual credentials.");
      }
      const [s3, objects] = await Promise.all([import('../artifacts/s3.ts'), import('../artifacts/objects.ts')]);
      const bucket = (deployment.bucket = await s3.S3Bucket.open(artifacts));
      deployment.objectsOf = ({ database, journal }) =>
        new objects.ArtifactObjects(bucket, artifacts.above ?? LARGE_BYTES, database, journal.clock);
    }
    if (erasures?.includes('://')) {
      const hint = 'Name a folder, or leave it out to keep the list in the `artifacts` bucket.';
      throw configError(source, ['erasures'], '`erasures` is a URL.', hint);
    }
    const beside = isAbsolute(deployment.store) ? `${deployment.store}.erasures` : undefined;
    deployment.erasures = erasures ? resolve(source.folder, erasures) : (deployment.bucket ?? beside);

    return (host) => {
      const erasing = () => import('./erasures.ts');
      return {
        layer: {
          beforeDelete: async (id) => (await erasing()).listDeletion(host, id),
          forgetSession: async (id) => (await erasing()).forgetSession(host, id),
        },
        api: (viewer, { store }) => ({
          store: {
            ...store,
            backup: (file) =>
              host.runtime.operate(async () => (await import('./backup.ts')).backUp(host, file, viewer)),
          },
        }),
        close: () => deployment.bucket?.close(),
      };
    };
  },
});
