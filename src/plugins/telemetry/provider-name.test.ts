import { expect, test } from 'vitest';
import { providerNameOf } from './provider-name.ts';

test.each([
  ['openai', 'openai'],
  ['openai.responses', 'openai'],
  ['anthropic.messages', 'anthropic'],
  ['azure', 'azure.ai.openai'],
  ['azure.chat', 'azure.ai.openai'],
  ['bedrock', 'aws.bedrock'],
  ['amazon-bedrock', 'aws.bedrock'],
  ['google', 'gcp.gemini'],
  ['google.generative-ai', 'gcp.gemini'],
  ['google.vertex.chat', 'gcp.vertex_ai'],
  ['vertex.anthropic.messages', 'gcp.vertex_ai'],
  ['mistral', 'mistral_ai'],
  ['xai.chat', 'x_ai'],
  ['ollama', 'ollama'],
  [undefined, 'unknown'],
])('the provider %s is reported as %s', (provider, name) => {
  expect(providerNameOf({ served: { provider, model: 'any' } } as never)).toBe(name);
});
