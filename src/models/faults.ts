// Turns what a provider says into one of our classes. The status alone is not enough.
import { messageOf } from '../base/errors.ts';
import { isRecord, parseJson } from '../base/json.ts';
import { type Endpoint, originOf } from './endpoint.ts';
import { ModelError, type ModelFault } from './model.ts';

const anyOf = (...patterns: string[]): RegExp => new RegExp(patterns.join('|'), 'i');

const TOO_LONG = anyOf(
  'context.(length|window).exceeded',
  'exceeds? the (available )?context (window|size)',
  'exceed context limit',
  'maximum (context|prompt|model) length',
  '(prompt|input) is too long',
  'exceed_context_size',
  'range of input length',
  'exceeded model token limit',
  'prompt exceeds max length',
  'input token count.{0,40}exceeds',
  'reduce the length of the messages',
);
const NO_QUOTA = anyOf(
  'insufficient_quota',
  'arrearage',
  'exceeded_current_quota',
  'spend_limit',
  'credit balance is too low',
  'specified (workspace )?API usage limits',
  'FreeTierOnly',
  '"quotaId": ?"\\w*PerDay',
  '"code": ?"1113"',
  'usage.limit.(reached|exceeded)',
  '(\\d+|five).hour (usage |rolling )?(limit|allowance|quota)',
);
const BAD_KEY = anyOf('API_KEY_INVALID', 'API key (not valid|expired)', 'authentication_error', 'invalid_api_key');
const REFUSED = anyOf(
  'content_filter',
  'content_policy',
  'data_?inspection_?failed',
  'ResponsibleAI',
  'was flagged',
  '"code": ?"1301"',
);
const RATE_LIMITED = anyOf('rate_limit', 'RESOURCE_EXHAUSTED', 'throttling');
const BAD_REQUEST = anyOf('invalid_request_error', 'invalid_prompt', 'validationException');
const GONE = anyOf(
  'model_(not_found|decommissioned)',
  'invalid_model',
  'DeploymentNotFound',
  '"message": ?"model: ',
  '(unknown|invalid|not found the) model\\b',
  'not a valid model',
  'model identifier is invalid',
  'supported API model names',
  '\\bmodels?\\b.{0,100}(not found|not exist|no longer (available|supported)|has been (deprecated|retired)|end of its life)',
);
const WRONG_REGION = anyOf(
  'unsupported_country',
  'location is not supported',
  'not (available|supported) in your (region|country)',
  'unsupported countries',
);
const QWEN_REGIONS =
  "A key works only in its own region, so set `baseUrl` or DASHSCOPE_BASE_URL to that region's: https://HOST/compatible-mode/v1, where HOST is dashscope.aliyuncs.com (Beijing, the default), dashscope-intl.aliyuncs.com (Singapore), dashscope-us.aliyuncs.com (Virginia) or your workspace's.";
const LONGEST_QUOTE = 500;

/** The provider has no model of this name, or has it no longer. */
export class ModelGone extends ModelError {}

function classify(provider: string, status: number, body: string): ModelFault {
  // Qwen also says `insufficient_quota` of a mere token rate.
  if (status === 402 || (NO_QUOTA.test(body) && !(provider === 'qwen' && status === 429))) return 'no_quota';
  if (status === 429) return /overloaded|high demand/i.test(body) ? 'model_overloaded' : 'rate_limited';
  if (status === 413 || TOO_LONG.test(body)) return 'context_too_long';
  if (REFUSED.test(body)) return 'content_refused';
  if (status === 401 || status === 403 || BAD_KEY.test(body)) return 'bad_api_key';
  if (status === 200 && RATE_LIMITED.test(body)) return 'rate_limited';
  if (status === 200) return BAD_REQUEST.test(body) ? 'bad_model_request' : 'model_overloaded';
  return status >= 500 || status === 408 ? 'model_overloaded' : 'bad_model_request';
}

function hintFor(code: ModelFault, { provider, vendor, model, baseUrl }: Endpoint, status?: number): string {
  const isOllama = provider === 'ollama';
  switch (code) {
    case 'bad_api_key':
      return `Set ${vendor?.keyVariable ?? "the model's `apiKey`"} to a valid key.${provider === 'qwen' ? ` ${QWEN_REGIONS}` : ''}`;
    case 'no_quota':
      return "Add credit or raise the quota in the provider's account, then resume the run.";
    case 'context_too_long':
      return isOllama
        ? 'Start `ollama serve` with a larger OLLAMA_CONTEXT_LENGTH.'
        : 'Use a model with a larger window, or shorten the history in an `onContextOverflow` hook.';
    case 'content_refused':
      return 'Reword the request, or use another model.';
    case 'bad_model_request':
      if (isOllama && status === 404) return `Run \`ollama pull ${model}\`.`;
      return "Check the model's name, `baseUrl` and the agent's `settings`.";
    case 'model_unreachable':
      if (isOllama) return 'Start it with `ollama serve`.';
      return `Check that ${baseUrl ? new URL(baseUrl).origin : 'the provider'} can be reached.`;
    case 'busy':
    case 'rate_limited':
    case 'model_overloaded':
      return 'Resume the run later, or give the agent a fallback: `model: [first, second]`.';
  }
}

function quote({ apiKey }: Endpoint, said: string): string {
  return (apiKey ? said.replaceAll(apiKey, '***') : said).slice(0, LONGEST_QUOTE).toWellFormed().trim();
}

export function fault(code: ModelFault, endpoint: Endpoint, what: string): ModelError {
  return new ModelError(code, `${originOf(endpoint)} ${quote(endpoint, what)}.`, hintFor(code, endpoint));
}

export const unreachable = (endpoint: Endpoint, cause: unknown): ModelError =>
  fault('model_unreachable', endpoint, `did not answer: ${messageOf(cause)}`);

/** Gemini gives its wait in the body. */
function retryDelayMsOf(body: string): number | undefined {
  const seconds = /"retryDelay": ?"(\d+(?:\.\d+)?)s"/.exec(body)?.[1];
  return seconds ? Math.ceil(Number(seconds) * 1000) : undefined;
}

function goneHint({ provider, vendor, model }: Endpoint): string {
  if (provider === 'ollama') return `Run \`ollama pull ${model}\`.`;
  if (provider === 'azure') return "Give the name of one of this resource's deployments as the `model`.";
  const starter = vendor?.listedAs && vendor.starterModel !== model && vendor.starterModel;
  return `Name a model that the provider has${starter ? `, such as ${starter}` : ''}.`;
}

/** Refusals whose status points to the wrong mend. */
function misleadingFault(endpoint: Endpoint, status: number, body: string, problem: string): ModelError | undefined {
  if (status >= 500 || status === 429) return undefined;
  if (WRONG_REGION.test(body)) {
    const hint = "The provider does not serve this machine's region, whatever the key. Use a provider that does.";
    return new ModelError('bad_model_request', problem, hint);
  }
  // Groq checks the model's call itself, and another try may well be right.
  if (/"code": ?"tool_use_failed"/.test(body)) {
    const hint =
      "The model wrote a malformed tool call. Resume the run, simplify the tool's schema, or use a stronger model.";
    return new ModelError('bad_model_request', problem, hint, { retryable: true });
  }
  if (status === 413 && RATE_LIMITED.test(body)) {
    const hint =
      "This one request is more than the account may send in a minute. Raise that limit, or set the model's `contextWindow` below it.";
    return new ModelError('rate_limited', problem, hint, { retryable: false });
  }
  return undefined;
}

/** An error reply, or an error inside a 200. */
export function replyFault(endpoint: Endpoint, httpStatus: number, body: string, retryAfterMs?: number): ModelError {
  // Gemini's OpenAI form wraps its error in a list.
  const [reply] = [parseJson(body)].flat();
  const error = isRecord(reply) ? (reply.error ?? reply) : body;
  const { message = error, code, status_code: innerStatus = code } = isRecord(error) ? error : { message: error };
  const isStatus = typeof innerStatus === 'number' && innerStatus >= 400 && innerStatus < 600;
  const status = httpStatus === 200 && isStatus ? innerStatus : httpStatus;
  const kind = classify(endpoint.provider, status, body);
  const said = quote(endpoint, typeof message === 'string' ? message : body);
  const problem = `${originOf(endpoint)} ${status === 200 ? 'reported an error' : `answered ${status}`}: ${said}`;
  const misleading = misleadingFault(endpoint, status, body, problem);
  if (misleading) return misleading;
  if (kind === 'bad_model_request' && GONE.test(body)) return new ModelGone(kind, problem, goneHint(endpoint));
  return new ModelError(kind, problem, hintFor(kind, endpoint, status), {
    retryAfterMs: retryAfterMs ?? retryDelayMsOf(body),
  });
}
