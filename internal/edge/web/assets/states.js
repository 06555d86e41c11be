// How states look. Each tone has a sign, so that colour is never the only one.

const states = {
  bad: [
    "Failing", "Faulty", "NonCompliant", "Stuck", "BudgetBreached", "Blocked", "Failed", "SelectionFailed",
    "HeartbeatLapsed", "ClusterUnavailable", "InvalidResourceSelectors", "Lapsed", "Unhealthy",
  ],
  doubt: [
    "HubDisagrees", "Stale", "Unseen", "Malformed", "Invalid", "Undetermined", "Unscheduled", "Unreachable", "Unobserved",
    "TooFewClusters", "NoResources", "OrphanedBindings", "EvictionUnanswered", "Behind", "Unrecorded", "Stopped", "Tainted",
  ],
  // Any state that is not listed is under way or not known.
  busy: [],
  good: [
    "Available", "DiffReported", "Compliant", "Allowed", "Fresh", "Cleared", "Pickable", "Selected",
    "Healthy", "Joined", "Returned", "Recovered", "Succeeded", "Approved", "Passed", "Delivering",
  ],
  gone: ["Removed", "Absent", "Excluded", "Disabled", "Obsolete", "Decided"],
};
const tones = Object.keys(states);
const toneOf = new Map(tones.flatMap((name) => states[name].map((state) => [state, name])));

export const tone = (state) => toneOf.get(state) ?? "busy";
export const sign = (state) => ({ bad: "✕", doubt: "!", busy: "…", good: "✓", gone: "–" })[tone(state)];

/** Returns the entries of an object whose keys are states, the troubled first. */
export const byTrouble = (byState) =>
  Object.entries(byState).sort(([a], [b]) => tones.indexOf(tone(a)) - tones.indexOf(tone(b)) || a.localeCompare(b));
