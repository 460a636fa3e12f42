import { messageOf } from '../../errors.ts';
import { isRecord, parseJson } from '../../json.ts';
import { ModelError, type ModelFault } from '../model.ts';
import { type Endpoint, originOf } from './endpoint.ts';

const TOO_LONG =
  /context.length.exceeded|exceeds the context window|maximum context length|prompt is too long|exceed_context_size|range of input length|exceeded model token limit|prompt exceeds max length/i;
const NO_QUOTA = /insufficient_quota|arrearage|exceeded_current_quota|spend_limit/i;
const REFUSED = /content_filter|content_policy|data_?inspection_?failed/i;
const LONGEST_QUOTE = 500;

function classify(provider: string, status: number, body: string): ModelFault {
  // Qwen also says `insufficient_quota` of a mere token rate.
  if (status === 402 || (NO_QUOTA.test(body) && !(provider === 'qwen' && status === 429))) return 'no_quota';
  if (status === 429) return /overloaded|high demand/i.test(body) ? 'model_overloaded' : 'rate_limited';
  if (status === 413 || TOO_LONG.test(body)) return 'context_too_long';
  if (REFUSED.test(body)) return 'content_refused';
  if (status === 401 || status === 403) return 'bad_api_key';
  return status >= 500 || status === 408 || status === 200 ? 'model_overloaded' : 'bad_model_request';
}

function hintFor(code: ModelFault, { provider, vendor, model, baseUrl }: Endpoint, status?: number): string {
  const isOllama = provider === 'ollama';
  switch (code) {
    case 'bad_api_key':
      return `Set ${vendor?.keyVariable ?? "the model's `apiKey`"} to a valid key.`;
    case 'no_quota':
      return "Add credit or raise the quota in the provider's account, then resume the run.";
    case 'context_too_long':
      return 'Use a model with a larger window, or shorten the history in an `onContextOverflow` hook.';
    case 'content_refused':
      return 'Reword the request, or use another model.';
    case 'bad_model_request':
      if (isOllama && status === 404) return `Run \`ollama pull ${model}\`.`;
      return "Check the model's name, `baseUrl` and the agent's `settings`.";
    case 'model_unreachable':
      return isOllama ? 'Start it with `ollama serve`.' : `Check that ${new URL(baseUrl).origin} can be reached.`;
    case 'rate_limited':
    case 'model_overloaded':
      return 'Resume the run later, or give the agent a fallback: `model: [first, second]`.';
  }
}

export function fault(code: ModelFault, endpoint: Endpoint, what: string): ModelError {
  return new ModelError(code, `${originOf(endpoint)} ${what}.`, hintFor(code, endpoint));
}

export const unreachable = (endpoint: Endpoint, cause: unknown): ModelError =>
  fault('model_unreachable', endpoint, `did not answer: ${messageOf(cause)}`);

/** An error reply, or an error inside a 200. */
export function replyFault(endpoint: Endpoint, httpStatus: number, body: string, retryAfterMs?: number): ModelError {
  const reply = parseJson(body);
  const error = isRecord(reply) ? (reply.error ?? reply) : body;
  const { message = error, code, status_code: innerStatus = code } = isRecord(error) ? error : { message: error };
  const status = httpStatus === 200 && typeof innerStatus === 'number' ? innerStatus : httpStatus;
  const said = typeof message === 'string' ? message : body;
  const quote = (endpoint.apiKey ? said.replaceAll(endpoint.apiKey, '***') : said)
    .slice(0, LONGEST_QUOTE)
    .toWellFormed();
  const kind = classify(endpoint.provider, status, body);
  const problem = `${originOf(endpoint)} ${status === 200 ? 'reported an error' : `answered ${status}`}: ${quote.trim()}`;
  return new ModelError(kind, problem, hintFor(kind, endpoint, status), { retryAfterMs });
}
