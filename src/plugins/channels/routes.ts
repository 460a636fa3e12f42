import * as z from 'zod';
import { openRouteWith } from '../../kernel/plugin/public.ts';
import type { ChannelsApi } from './api.ts';

/** WhatsApp checks a new webhook with a GET. */
export const routes = (['POST', 'GET'] as const).map((method) =>
  openRouteWith<{ channels: ChannelsApi }>()({
    method,
    path: '/v1/channels/:name',
    summary: "A platform's webhook, which its signature guards.",
    params: { name: z.string() },
    unlisted: true,
    handle: ({ harness, params, request }) => harness.channels.webhook(params.name, request),
  }),
);
