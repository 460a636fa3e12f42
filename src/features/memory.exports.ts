export type { MemoryExport } from '../memory/json-ld.ts';
export type { Memory, MemorySource, Relation } from '../memory/memory.ts';
export type { AgentMemory, MemoryConfig } from './memory.ts';
export type { MemoryApi, NewMemory } from './memory/api.ts';
