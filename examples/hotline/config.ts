import { join } from 'node:path';
import { defineConfig } from 'longrein';
import { standIn } from './stand-in.ts';
import { hotline } from './workflow.ts';

const INSTRUCTIONS = `You advise callers to a city's social insurance hotline, in the language that you are given.
Say in two sentences what the record shows and what the policy allows. Add nothing that is not in them.`;

/** The tools read DISTRICT_URL and GATEWAY_URL from the environment. */
export const hotlineConfig = () =>
  defineConfig({
    models: { main: process.env.LONGREIN_MODEL || standIn() },
    tools: [join(import.meta.dirname, 'tools.yaml')],
    agents: { adviser: { model: 'main', instructions: INSTRUCTIONS } },
    workflows: [hotline],
  });
