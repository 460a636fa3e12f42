// The prompts' rows as they are stored, for those who copy them.
import type { Keyring } from '../../kernel/journal/keyring.ts';
import type { Database } from '../../kernel/stores/database.ts';
import type { ExportMarks } from '../../kernel/stores/export-marks.ts';
import { type Sql, sql } from '../../kernel/stores/sql.ts';

/** A text never changes, and has the revision 1. */
export type PromptRow = { kind: 'text' | 'release'; id: string; revision: number; payload: Uint8Array };

/** Whose key seals them. */
export const promptsOwner = (keyring: Keyring): string => keyring.pseudonym('prompts');

/** The name of the place that holds the revision which a reader has had. */
export const placeOfPrompt = ({ kind, id }: PromptRow): string => `prompt-${kind}/${id}`;

/** Texts first, since a release names them. */
export const unreadPrompts = (database: Database, marks: ExportMarks): Promise<PromptRow[]> =>
  database.query(sql`
    SELECT 'text' AS kind, id, 1 AS revision, payload FROM longrein_prompt_texts AS t
    WHERE ${marks.placeOf(sql`'prompt-text/' || t.id`)} < 1
    UNION ALL SELECT 'release', name, revision, payload FROM longrein_prompts AS r
    WHERE ${marks.placeOf(sql`'prompt-release/' || r.name`)} < revision ORDER BY 1 DESC`);

export const restorePrompt = ({ kind, id, revision, payload }: PromptRow): Sql =>
  kind === 'text'
    ? sql`INSERT INTO longrein_prompt_texts (id, payload) VALUES (${[id, payload]}) ON CONFLICT (id) DO NOTHING`
    : sql`INSERT INTO longrein_prompts AS p (name, revision, payload) VALUES (${[id, revision, payload]})
        ON CONFLICT (name) DO UPDATE SET revision = excluded.revision, payload = excluded.payload
        WHERE p.revision < excluded.revision`;
