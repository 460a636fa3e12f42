// The list, kept outside the store, of what has been erased since each backup.
import { isAbsolute, resolve } from 'node:path';
import * as field from '../../base/config/fields.ts';
import { configError } from '../../base/config/source.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import { folderPlace } from '../../kernel/stores/backup/erasure-list.ts';
import type { S3Bucket } from '../artifacts/s3.ts';
import { bucketPlace, forgetSession, listDeletion } from './list.ts';

export const erasuresPlugin = definePlugin({
  name: 'erasures',
  config: {
    /** A folder that outlives the store. By default the `artifacts` bucket, or for SQLite a folder beside the store. */
    erasures: field.name.optional(),
  },
  configure({ config: { erasures }, deployment: { store, source } }, { bucket }: { bucket?: S3Bucket }) {
    if (erasures?.includes('://')) {
      const hint = 'Name a folder, or leave it out to keep the list in the `artifacts` bucket.';
      throw configError(source, ['erasures'], '`erasures` is a URL.', hint);
    }
    const beside = !bucket && isAbsolute(store) ? `${store}.erasures` : undefined;
    const folder = erasures ? resolve(source.folder, erasures) : beside;
    const erasureList = folder ? folderPlace(folder) : bucket && bucketPlace(bucket);
    return {
      provides: { erasureList },
      start(base) {
        const host = { ...base, erasureList };
        return {
          middleware: { beforeDelete: (id) => listDeletion(host, id), forgetSession: (id) => forgetSession(host, id) },
        };
      },
    };
  },
});
