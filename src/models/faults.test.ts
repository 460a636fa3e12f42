import { expect, test } from 'vitest';
import { replyFault } from './faults.ts';

const faultOf = (provider, status, error) => replyFault({ provider, model: 'm' }, status, JSON.stringify({ error }));
const quota = (quotaId) => ({
  status: 'RESOURCE_EXHAUSTED',
  details: [{ violations: [{ quotaId }] }, { retryDelay: '34.07s' }],
});

test.for([
  ['openai', 429, { code: 'rate_limit_exceeded' }, 'rate_limited'],
  ['openai', 429, { type: 'insufficient_quota' }, 'no_quota'],
  ['openai', 400, { code: 'context_length_exceeded' }, 'context_too_long'],
  ['azure', 429, { message: 'The system is experiencing high demand' }, 'model_overloaded'],
  ['azure', 400, { code: 'content_filter' }, 'content_refused'],
  ['anthropic', 400, { message: 'You have reached your specified API usage limits.' }, 'no_quota'],
  ['anthropic', 400, { message: 'Your credit balance is too low' }, 'no_quota'],
  ['anthropic', 429, { details: { error_code: 'enforced_spend_limit_reached' } }, 'no_quota'],
  ['anthropic', 529, { type: 'overloaded_error' }, 'model_overloaded'],
  ['anthropic', 400, { message: 'prompt is too long: 210000 tokens' }, 'context_too_long'],
  ['anthropic', 200, { type: 'rate_limit_error' }, 'rate_limited'],
  ['google', 429, quota('GenerateRequestsPerMinutePerProject'), 'rate_limited'],
  ['google', 429, quota('GenerateRequestsPerDayPerProject'), 'no_quota'],
  ['google', 400, { message: 'The input token count (1200000) exceeds the maximum' }, 'context_too_long'],
  ['google', 400, { message: 'API key not valid.' }, 'bad_api_key'],
  ['bedrock', 400, { message: 'Input is too long for requested model.' }, 'context_too_long'],
  ['deepseek', 402, {}, 'no_quota'],
  ['qwen', 429, { code: 'insufficient_quota' }, 'rate_limited'],
  ['qwen', 400, { code: 'Arrearage' }, 'no_quota'],
  ['qwen', 400, { message: 'Range of input length should be [1, 30720]' }, 'context_too_long'],
  ['kimi', 429, { type: 'exceeded_current_quota_error' }, 'no_quota'],
  ['kimi', 429, { type: 'engine_overloaded_error' }, 'model_overloaded'],
  ['glm', 429, { code: '1113' }, 'no_quota'],
  ['glm', 400, { message: 'Prompt exceeds max length' }, 'context_too_long'],
  ['openrouter', 200, { code: 400, metadata: { error_type: 'context_length_exceeded' } }, 'context_too_long'],
  ['vllm', 400, { message: "This model's maximum context length is 4096" }, 'context_too_long'],
])('%s answering %i with %j is %s', ([provider, status, error, code]) => {
  expect(faultOf(provider, status, error).code).toBe(code);
});

test("Gemini's wait is read from its body", () => {
  expect(faultOf('google', 429, quota('PerMinute')).retryAfterMs).toBe(34_070);
});
