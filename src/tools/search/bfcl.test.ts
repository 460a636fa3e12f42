import { validate } from '@readme/openapi-parser';
import { expect, test } from 'vitest';
import { openTestHarness } from '../../../test/support/harness.ts';
import { describeWithData, readJsonLines } from '../../../test/support/needs.ts';
import { readBfcl, recallAt5 } from '../../../test/tools/bfcl.ts';

describeWithData('bfcl', 'tools that users contributed to BFCL', () => {
  test('each registers under its own name, and words alone find 85% among the first five', async () => {
    const { tools, queries } = readBfcl(readJsonLines);
    const { harness } = await openTestHarness({ tools });
    expect((await harness.tools.list()).map(({ name }) => name)).toEqual(tools.map(({ name }) => name));
    expect(tools).toHaveLength(515);
    expect(await validate(await harness.tools.openapi())).toMatchObject({ valid: true });
    expect(await recallAt5(harness, queries)).toBeGreaterThanOrEqual(85);
  });
});
