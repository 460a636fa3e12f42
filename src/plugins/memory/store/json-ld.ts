import type { Memory } from './memory.ts';

const dated = (iri: string) => ({ '@id': iri, '@type': 'http://www.w3.org/2001/XMLSchema#dateTime' });

const CONTEXT = {
  '@vocab': 'urn:longrein:memory:',
  schema: 'https://schema.org/',
  id: 'schema:identifier',
  text: 'schema:text',
  version: 'schema:version',
  field: 'schema:name',
  at: dated('schema:temporal'),
  until: dated('urn:longrein:memory:until'),
  recordedAt: dated('schema:dateCreated'),
  expiresAt: dated('schema:expires'),
};

export type MemoryExport = { '@context': object; '@graph': (Memory & { '@id': string; '@type': string })[] };

export const toJsonLd = (memories: readonly Memory[]): MemoryExport => ({
  '@context': CONTEXT,
  '@graph': memories.map((memory) => ({
    '@id': `urn:longrein:memory:${encodeURIComponent(memory.id)}:${memory.version}`,
    '@type': 'schema:Statement',
    ...memory,
  })),
});
