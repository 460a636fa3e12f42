export type SdkName = 'anthropic' | 'google' | 'openai' | 'azure' | 'bedrock';

export type FileKind = 'image' | 'pdf';

/** What a vendor's endpoint needs. */
export type Vendor = {
  /** The AI SDK package that speaks to it. Without one, it speaks Chat Completions. */
  sdk?: SdkName;
  /** Absent where it follows from the account. */
  baseUrl?: string;
  /** Holds the API key. Absent where none is needed. */
  keyVariable?: string;
  /** Read too, since the vendor's own client does. */
  otherKeyVariable?: string;
  /** Overrides `baseUrl`, as it does in the vendor's own client. */
  baseUrlVariable?: string;
  /** What `longrein init` proposes, and the docs and examples use. */
  starterModel: string;
  /** Its name in the price list. */
  listedAs?: string;
  /** For a model that the price list gives no window. */
  usualWindow?: number;
  /** Its server can be asked for the window. */
  tellsWindow?: true;
  /** By default both through the AI SDK, and else images alone. */
  reads?: readonly FileKind[];
  /** Refuses a history in which a turn with calls has no `reasoning_content`. */
  needsReasoningContent?: true;
  /** Has no `json_schema` mode for all its models. */
  takesNoSchema?: true;
  embeddingBatch?: number;
};

const OPENAI = {
  sdk: 'openai',
  baseUrl: 'https://api.openai.com/v1',
  keyVariable: 'OPENAI_API_KEY',
  baseUrlVariable: 'OPENAI_BASE_URL',
  starterModel: 'gpt-6-luna',
  listedAs: 'openai',
} as const;

export const VENDORS = {
  openai: OPENAI,
  anthropic: {
    sdk: 'anthropic',
    baseUrl: 'https://api.anthropic.com/v1',
    keyVariable: 'ANTHROPIC_API_KEY',
    baseUrlVariable: 'ANTHROPIC_BASE_URL',
    starterModel: 'claude-sonnet-5-5',
    listedAs: 'anthropic',
    usualWindow: 200_000,
  },
  google: {
    sdk: 'google',
    baseUrl: 'https://generativelanguage.googleapis.com/v1beta',
    keyVariable: 'GEMINI_API_KEY',
    otherKeyVariable: 'GOOGLE_GENERATIVE_AI_API_KEY',
    starterModel: 'gemini-3.8-flash',
    listedAs: 'google',
    usualWindow: 1_048_576,
  },
  deepseek: {
    baseUrl: 'https://api.deepseek.com',
    keyVariable: 'DEEPSEEK_API_KEY',
    starterModel: 'deepseek-flash',
    listedAs: 'deepseek',
    reads: [],
    needsReasoningContent: true,
    takesNoSchema: true,
  },
  qwen: {
    baseUrl: 'https://dashscope.aliyuncs.com/compatible-mode/v1',
    keyVariable: 'DASHSCOPE_API_KEY',
    baseUrlVariable: 'DASHSCOPE_BASE_URL',
    starterModel: 'qwen-plus',
    takesNoSchema: true,
    embeddingBatch: 10,
  },
  kimi: {
    baseUrl: 'https://api.moonshot.ai/v1',
    keyVariable: 'MOONSHOT_API_KEY',
    starterModel: 'kimi-k2.6',
    listedAs: 'moonshotai',
    needsReasoningContent: true,
    takesNoSchema: true,
  },
  glm: {
    baseUrl: 'https://api.z.ai/api/paas/v4',
    keyVariable: 'ZAI_API_KEY',
    otherKeyVariable: 'ZHIPU_API_KEY',
    starterModel: 'glm-5.3',
    listedAs: 'zai',
    takesNoSchema: true,
  },
  groq: {
    baseUrl: 'https://api.groq.com/openai/v1',
    keyVariable: 'GROQ_API_KEY',
    starterModel: 'openai/gpt-oss-120b',
    listedAs: 'groq',
    takesNoSchema: true,
  },
  mistral: {
    baseUrl: 'https://api.mistral.ai/v1',
    keyVariable: 'MISTRAL_API_KEY',
    starterModel: 'mistral-small-latest',
    listedAs: 'mistral',
  },
  openrouter: {
    baseUrl: 'https://openrouter.ai/api/v1',
    keyVariable: 'OPENROUTER_API_KEY',
    starterModel: 'openai/gpt-6-luna',
    listedAs: 'openrouter',
  },
  azure: {
    sdk: 'azure',
    keyVariable: 'AZURE_API_KEY',
    otherKeyVariable: 'AZURE_OPENAI_API_KEY',
    baseUrlVariable: 'AZURE_OPENAI_ENDPOINT',
    starterModel: 'gpt-6-luna',
    listedAs: 'azure',
  },
  bedrock: { sdk: 'bedrock', starterModel: 'us.anthropic.claude-sonnet-5-5', listedAs: 'aws' },
  ollama: { baseUrl: 'http://127.0.0.1:11434/v1', starterModel: 'qwen3', usualWindow: 4096, tellsWindow: true },
  vllm: { baseUrl: 'http://127.0.0.1:8000/v1', starterModel: 'default', tellsWindow: true },
  llamacpp: { baseUrl: 'http://127.0.0.1:8080/v1', starterModel: 'default', tellsWindow: true },
  'openai-responses': OPENAI,
} satisfies Record<string, Vendor>;

const OTHER_NAMES = new Map([
  ['gemini', 'google'],
  ['moonshot', 'kimi'],
  ['moonshotai', 'kimi'],
  ['dashscope', 'qwen'],
  ['alibaba', 'qwen'],
  ['zai', 'glm'],
  ['zhipu', 'glm'],
  ['llama.cpp', 'llamacpp'],
  ['llama-cpp', 'llamacpp'],
  ['amazon-bedrock', 'bedrock'],
]);

export const vendorName = (name: string): string => OTHER_NAMES.get(name.toLowerCase()) ?? name.toLowerCase();

export const findVendor = (name: string): Vendor | undefined =>
  Object.hasOwn(VENDORS, name) ? VENDORS[name as keyof typeof VENDORS] : undefined;

const variable = (name: string | undefined): string | undefined => (name && process.env[name]) || undefined;

export const apiKeyOf = (vendor: Vendor): string | undefined =>
  variable(vendor.keyVariable) ?? variable(vendor.otherKeyVariable);

const OLLAMA_PORT = '11434';

export function baseUrlOf(vendor: Vendor): string | undefined {
  // Anthropic's own client adds the version, and the AI SDK does not.
  if (vendor === VENDORS.anthropic)
    return variable(vendor.baseUrlVariable)?.replace(/(\/v1)?\/?$/, '/v1') ?? vendor.baseUrl;
  if (vendor === VENDORS.azure && process.env.AZURE_RESOURCE_NAME) return undefined;
  const ollamaHost = vendor === VENDORS.ollama && process.env.OLLAMA_HOST;
  if (!ollamaHost) return variable(vendor.baseUrlVariable) ?? vendor.baseUrl;
  if (ollamaHost.includes('://')) return `${ollamaHost.replace(/\/$/, '')}/v1`;
  return `http://${ollamaHost}${/:\d+$/.test(ollamaHost) ? '' : `:${OLLAMA_PORT}`}/v1`;
}

const AZURE_HOST = /\.(openai|services\.ai|cognitiveservices)\.azure\.com$/;

/** Azure's portal shows a resource's root, or the whole URL of one operation. The API is at neither. */
export function azureApiUrl(baseUrl: string): string {
  const { hostname, origin, pathname } = new URL(baseUrl);
  return AZURE_HOST.test(hostname) && /^\/(openai(\/|$)|$)/.test(pathname) ? `${origin}/openai/v1` : baseUrl;
}
