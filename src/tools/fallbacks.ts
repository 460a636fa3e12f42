import type { Tool } from './tool.ts';

/** The tool and those that may answer in its place, in order, and no further than `last`. */
export function withFallbacks(tools: { get(name: string): Tool | undefined }, name: string, last?: string): Tool[] {
  const chain: Tool[] = [];
  for (let tool = tools.get(name); tool && !chain.includes(tool); tool = tools.get(tool.fallback ?? '')) {
    chain.push(tool);
    if (tool.name === last) break;
  }
  return chain;
}
