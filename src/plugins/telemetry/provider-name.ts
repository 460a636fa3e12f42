import type { Route } from '../../models/route.ts';
import { vendorName } from '../../models/vendors.ts';

/** The well-known values of `gen_ai.provider.name` that differ from our names and from the AI SDK's. */
const WELL_KNOWN = new Map(
  Object.entries({
    azure: 'azure.ai.openai',
    bedrock: 'aws.bedrock',
    google: 'gcp.gemini',
    vertex: 'gcp.vertex_ai',
    mistral: 'mistral_ai',
    xai: 'x_ai',
  }),
);

/** The provider as OpenTelemetry's conventions for generative AI name it. They require one. */
export function providerNameOf(route: Route | undefined): string {
  // The AI SDK puts the API after the vendor, as in `openai.responses` and `google.vertex.chat`.
  const [vendor = '', api] = (route?.served?.provider ?? 'unknown').split('.');
  const name = api === 'vertex' ? api : vendorName(vendor);
  return WELL_KNOWN.get(name) ?? name;
}
