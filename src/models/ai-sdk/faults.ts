import type { Clock } from '../../base/clock.ts';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { isRecord, toJson } from '../../base/json.ts';
import { retryAfterMsOf } from '../../base/resilience/retry.ts';
import type { Endpoint } from '../endpoint.ts';
import { fault, replyFault, unreachable } from '../faults.ts';

/** The fields of the AI SDK's `APICallError`, and of an error inside a stream. */
type SdkError = {
  name?: string;
  statusCode?: number;
  responseBody?: string;
  responseHeaders?: Record<string, string>;
  cause?: unknown;
};

const NO_CREDENTIALS = /^AI_LoadAPIKeyError|SigV4 authentication|credential provider/;
const OUR_MISTAKE = /^AI_(Invalid(Argument|Prompt)|UnsupportedFunctionality|LoadSetting|NoSuchModel|TooMany)/;

/** Classifies what an AI SDK provider threw, or put into its stream. */
export function sdkFault(endpoint: Endpoint, error: unknown, clock: Clock): LongreinError {
  if (error instanceof LongreinError) return error;
  const { name, statusCode, responseBody, responseHeaders, cause }: SdkError = isRecord(error) ? error : {};
  if (!(error instanceof Error)) {
    return replyFault(
      endpoint,
      200,
      toJson({ error: isRecord(error) ? { ...error, status_code: statusCode } : error }),
    );
  }
  if (statusCode !== undefined && (statusCode !== 200 || responseBody?.includes('"error"'))) {
    const retryAfterMs = retryAfterMsOf(responseHeaders ?? {}, clock.nowMs());
    return replyFault(endpoint, statusCode, responseBody || error.message, retryAfterMs);
  }
  const said = `${name}: ${error.message}`;
  if (NO_CREDENTIALS.test(said)) return fault('bad_api_key', endpoint, `has no credentials: ${error.message}`);
  if (OUR_MISTAKE.test(said)) return fault('bad_model_request', endpoint, `cannot be asked: ${error.message}`);
  return unreachable(endpoint, messageOf(cause ?? error));
}
