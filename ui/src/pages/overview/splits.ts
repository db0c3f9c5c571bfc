/** By the field of the filter language: the API's name for the grouping. */
export const SPLITS = new Map([
  ["model", "model"],
  ["user", "user_id"],
  ["version", "service_version"],
  ["tool", "tool"],
  ["name", "trace_name"],
  ["service", "service_name"],
  ["env", "environment"],
  ["tag", "tag"],
]);
