// What the compiler can tell of a config's names. A name that it cannot see, such as any `string`, is left to the start.
import type { Known, ToolName } from '../../tools/tool.ts';

type Pattern = `${string}*${string}` | `tag:${string}`;

type Item<List> = List extends readonly (infer Each)[] ? Each : List;

/** One name or a list of them. Tool objects and functions stay as they are. */
type Checked<Given, Names extends string> = Given extends string
  ? Known<Given, Names>
  : Given extends readonly (infer Each)[]
    ? readonly Checked<Each, Names>[]
    : Given;

/** An agent or a stage, with its wrong names replaced by those that would be right. */
type CheckedAgent<Agent, Models extends string, Tools extends string> = {
  [Key in keyof Agent]: Key extends 'model'
    ? Checked<Agent[Key], Models>
    : Key extends 'tools'
      ? Checked<Agent[Key], Tools | Pattern>
      : Key extends 'stages'
        ? CheckedAgents<Agent[Key], Models, Tools>
        : unknown;
};

export type CheckedAgents<Agents, Models extends string, Tools extends string> = string extends Models & Tools
  ? unknown
  : { [Name in keyof Agents]: CheckedAgent<Agents[Name], Models, Tools> };

/** The names of the tool objects that agents and their stages list. */
export type OwnToolName<Agents> = {
  [Name in keyof Agents]-?:
    | (Agents[Name] extends { tools?: infer Tools } ? ToolName<Extract<Item<Tools>, { execute: unknown }>> : never)
    | (Agents[Name] extends { stages: infer Stages } ? OwnToolName<Stages> : never);
}[keyof Agents];
