import { definePlugin } from '../../kernel/plugin/plugin.ts';
import { citationEvents } from './events.ts';

export const citationsPlugin = definePlugin({ name: 'citations', events: citationEvents });
