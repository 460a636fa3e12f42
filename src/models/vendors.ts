/** What a vendor's OpenAI-compatible endpoint needs. */
export type Vendor = {
  baseUrl: string;
  /** Holds the API key. Absent where none is needed. */
  keyVariable?: string;
  /** Overrides `baseUrl`, as it does in the vendor's own client. */
  baseUrlVariable?: string;
  /** What `longrein init` proposes. */
  starterModel: string;
  outputLimitField?: 'max_completion_tokens';
  /** Refuses a history in which a turn with calls has no `reasoning_content`. */
  needsReasoningContent?: true;
};

export const VENDORS = {
  openai: {
    baseUrl: 'https://api.openai.com/v1',
    keyVariable: 'OPENAI_API_KEY',
    baseUrlVariable: 'OPENAI_BASE_URL',
    starterModel: 'gpt-5-mini',
    outputLimitField: 'max_completion_tokens',
  },
  deepseek: {
    baseUrl: 'https://api.deepseek.com',
    keyVariable: 'DEEPSEEK_API_KEY',
    starterModel: 'deepseek-chat',
    needsReasoningContent: true,
  },
  qwen: {
    baseUrl: 'https://dashscope.aliyuncs.com/compatible-mode/v1',
    keyVariable: 'DASHSCOPE_API_KEY',
    starterModel: 'qwen-plus',
  },
  openrouter: {
    baseUrl: 'https://openrouter.ai/api/v1',
    keyVariable: 'OPENROUTER_API_KEY',
    starterModel: 'openai/gpt-5-mini',
  },
  ollama: { baseUrl: 'http://127.0.0.1:11434/v1', starterModel: 'qwen3' },
} satisfies Record<string, Vendor>;

export const findVendor = (name: string): Vendor | undefined =>
  Object.hasOwn(VENDORS, name) ? VENDORS[name as keyof typeof VENDORS] : undefined;

const OLLAMA_PORT = '11434';

export function baseUrlOf(vendor: Vendor): string {
  const ollamaHost = vendor === VENDORS.ollama && process.env.OLLAMA_HOST;
  if (!ollamaHost) return (vendor.baseUrlVariable && process.env[vendor.baseUrlVariable]) || vendor.baseUrl;
  if (ollamaHost.includes('://')) return `${ollamaHost.replace(/\/$/, '')}/v1`;
  return `http://${ollamaHost}${/:\d+$/.test(ollamaHost) ? '' : `:${OLLAMA_PORT}`}/v1`;
}
