import type { S3 } from '@aws-sdk/client-s3';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { importOptional } from '../../base/optional.ts';

export type BucketSettings = {
  /** Must exist, and allow put, get, delete and list. */
  bucket: string;
  /** Goes in front of each object's name. `longrein` by default. */
  prefix?: string;
  /** For an S3-compatible server other than AWS. */
  endpoint?: string;
  /** The bucket's region. */
  region?: string;
  /** By default from where AWS's tools find it. */
  accessKeyId?: string;
  /** Goes with `accessKeyId`. */
  secretAccessKey?: string;
};

const CREDENTIALS = 'Check the credentials, and that they may put, get, delete and list objects in this bucket.';
const HINTS: Record<string, string> = {
  NoSuchBucket: 'Create the bucket, or correct `artifacts.bucket`.',
  PermanentRedirect: "Set `artifacts.region` to the bucket's region.",
  AccessDenied: CREDENTIALS,
  InvalidAccessKeyId: CREDENTIALS,
  SignatureDoesNotMatch: CREDENTIALS,
  CredentialsProviderError: 'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give this machine a role.',
};

const CONNECT_MS = 5000;
const SILENCE_MS = 20_000;

const nameOf = (error: unknown): string => (error instanceof Error ? error.name : '');

// Not named `Bucket`: TypeScript 7.1 would rename the property `Bucket:` inside the class, too.
/** Objects under one prefix of an S3-compatible bucket. A failure is thrown as `bucket_unavailable`. */
export class S3Bucket {
  readonly where: string;
  readonly #client: S3;
  readonly #bucket: string;
  readonly #prefix: string;

  /** Contacts nothing. */
  static async open(settings: BucketSettings): Promise<S3Bucket> {
    const { endpoint, accessKeyId, secretAccessKey } = settings;
    const aws = await importOptional('@aws-sdk/client-s3', '`artifacts`', () => import('@aws-sdk/client-s3'));
    const client = new aws.S3({
      endpoint,
      // Other servers ignore the region, and seldom have a host name for each bucket.
      region: settings.region ?? (endpoint && 'us-east-1'),
      forcePathStyle: endpoint !== undefined,
      credentials: accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey } : undefined,
      // The seal finds any change, and not every server knows AWS's newer checksums.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: { connectionTimeout: CONNECT_MS, socketTimeout: SILENCE_MS },
    });
    return new S3Bucket(client, settings);
  }

  private constructor(client: S3, { bucket, prefix = 'longrein' }: BucketSettings) {
    this.#client = client;
    this.#bucket = bucket;
    this.#prefix = prefix.replace(/^\/+/, '').replace(/([^/])$/, '$1/');
    this.where = `s3://${bucket}/${this.#prefix}`;
  }

  readonly #fail = (cause: unknown): never => {
    const hint = HINTS[nameOf(cause)] ?? 'Check that the storage is up and that `artifacts` is right, and try again.';
    const problem = `The bucket ${this.#bucket}: ${messageOf(cause).replace(/\.$/, '')}.`;
    throw new LongreinError('bucket_unavailable', problem, hint, { cause });
  };

  #at(name: string): { Bucket: string; Key: string } {
    return { Bucket: this.#bucket, Key: this.#prefix + name };
  }

  async put(name: string, bytes: Uint8Array): Promise<void> {
    await this.#client.putObject({ ...this.#at(name), Body: bytes }).catch(this.#fail);
  }

  async get(name: string, range?: { start: number; size: number }): Promise<Uint8Array | undefined> {
    try {
      // The client's own timeouts end with the headers.
      const abortSignal = AbortSignal.timeout(15 * SILENCE_MS);
      const Range = range && `bytes=${range.start}-${range.start + range.size - 1}`;
      return await (
        await this.#client.getObject({ ...this.#at(name), Range }, { abortSignal })
      ).Body?.transformToByteArray();
    } catch (error) {
      if (nameOf(error) === 'InvalidRange') return new Uint8Array();
      return nameOf(error) === 'NoSuchKey' ? undefined : this.#fail(error);
    }
  }

  async delete(name: string): Promise<void> {
    await this.#client.deleteObject(this.#at(name)).catch(this.#fail);
  }

  /** The names in a folder that sort after `after`, in order. */
  async *list(folder: string, after = ''): AsyncGenerator<string> {
    const Prefix = `${this.#prefix}${folder}/`;
    const asked = { Bucket: this.#bucket, Prefix, StartAfter: after ? Prefix + after : undefined };
    let token: string | undefined;
    do {
      const page = await this.#client.listObjectsV2({ ...asked, ContinuationToken: token }).catch(this.#fail);
      for (const { Key = '' } of page.Contents ?? []) yield Key.slice(Prefix.length);
      token = page.NextContinuationToken;
    } while (token);
  }

  /** Tries each thing that Longrein does with it. */
  async probe(): Promise<void> {
    const name = crypto.randomUUID();
    await this.put(`probes/${name}`, Buffer.from(name));
    const [read, listed] = [await this.get(`probes/${name}`), await Array.fromAsync(this.list('probes'))];
    await this.delete(`probes/${name}`);
    if (!read || !listed.includes(name)) this.#fail(new Error('what was just written is not there'));
  }

  close(): void {
    this.#client.destroy();
  }
}
