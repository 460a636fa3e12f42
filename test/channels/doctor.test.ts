import { expect, test } from 'vitest';
import { project } from '../support/cli.ts';
import { dingTalkStandIn } from './stand-ins/dingtalk.ts';

test('doctor tries each channel, and posts nothing', async () => {
  const { adapter, posts } = await dingTalkStandIn();
  const channels = { good: { adapter }, bad: { adapter: { ...adapter, clientSecret: 'wrong' } } };
  const { code, stdout } = await project({ 'longrein.yaml': JSON.stringify({ channels }) }).cli(['doctor']);
  expect(stdout).toMatch(/channel good.*takes the app's id/);
  expect(stdout).toMatch(/channel bad.*InvalidAuthentication/);
  expect([code, posts]).toEqual([1, []]);
});
