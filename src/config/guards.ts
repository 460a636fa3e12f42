/** A tool's keys that belong to the guards. They are copied onto the `Tool` as they are. */
export const guardToolKeys = {};
