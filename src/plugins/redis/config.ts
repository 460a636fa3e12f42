import * as z from 'zod';
import * as field from '../../base/config/fields.ts';

export type RedisConfig = z.input<typeof redisSchema>;

const URL_FORM = /^rediss?:\/\/[^/?#]+(\/\d*)?(\?.*)?$/;

const url = field.readAs('a redis:// or rediss:// URL', (value) =>
  typeof value === 'string' && URL_FORM.test(value) && URL.canParse(value) ? value : undefined,
);
const common = {
  /** How long a node waits for Redis before it goes on alone. By default 250 ms. */
  timeout: field.timeoutMs.optional(),
  /** Keeps apart deployments whose stores are copies of one another. All others are apart already. */
  namespace: field.name.optional(),
};
const plain = url.transform((given): z.output<typeof single> => ({ url: given }));
const single = z.strictObject({
  /** A single server. */
  url,
  ...common,
});
const cluster = z.strictObject({
  /** One or more of a cluster's nodes. */
  cluster: field.listOf(url).refine((urls) => urls.length > 0, 'expected at least one URL'),
  ...common,
});

export const redisSchema = field.oneOf([plain, single, cluster], (value) =>
  typeof value !== 'object' || value === null ? plain : 'cluster' in value ? cluster : single,
);
