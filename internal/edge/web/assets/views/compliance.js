// The violations of a period, and the files that an auditor takes away.
import * as api from "../api.js";
import { command } from "../command.js";
import { awaited, el, empty, table } from "../dom.js";
import { duration, number, qualified, zoned } from "../format.js";
import { chip, clusterLink, link, more, nameLink, pruned, section, timeLink } from "../parts.js";
import { pointField, pointForm } from "../points.js";
import * as route from "../route.js";

const formats = { html: "Page", csv: "CSV", oscal: "OSCAL", json: "JSON" };

/** The period ends at the page's moment for good, so that the list, the files and the commands agree. */
const periodOf = ({ place, frame, pinned }) => ({ from: place.from || frame.start, to: pinned });
const policyOf = ({ place }) => ({ namespace: place.namespace, name: place.name });

export const compliance = {
  ask(context) {
    const question = { ...periodOf(context), ...policyOf(context), search: context.place.search };
    const episodes = context.ask("episodes", { ...question, limit: context.place.limit });
    return {
      checkpoint: context.ask("checkpoint"),
      start: question.from && context.ask("position", { at: question.from }),
      episodes,
      // These take every pair.
      sums: api.after(episodes, () => context.ask("compliance", question)),
    };
  },
  layOut,
};

function layOut(context, { checkpoint, start, episodes, sums }) {
  const { place, status, position } = context, period = periodOf(context), from = start?.moment ?? status.oldest.time;
  return [
    el("div.title", null, el("h1", null, "Compliance", place.name && ` of ${qualified(place)}`),
      place.name && link("a", { ...route.page("compliance"), from: place.from }, null, "All policies")),
    pointForm("Show", pointField("from", "From", from), pointField("at", "to", position.moment)),
    el("div", null, !period.from && pruned(context)),
    el("div.columns", null, !episodes?.error && report(context, period), proof(context, period, from, checkpoint)),
    section("episodes", "NonCompliant episodes", sums?.episodes > 0 && number(sums.episodes),
      awaited(episodes, "There is no report.", () => list(context, episodes, sums)),
      command(context, ["report", "compliance"], { policy: qualified(place), episodes: true, ...period })),
  ];
}

function report(context, period) {
  const files = (episodes, choice) => choice.map((format) => el("a.button", {
    href: api.url(api.hubPath(context.hub, "report"), { ...period, ...policyOf(context), episodes, format }),
  }, formats[format]));
  return section("report", "Report", "for this period",
    el("p.files", null, el("span", null, "Time in each state"), files("", ["html", "csv", "oscal"])),
    el("p.files", null, el("span", null, "With episodes"), files(true, Object.keys(formats))),
    command(context, ["report", "compliance"], { policy: qualified(context.place), ...period, provenance: true, o: "html" }));
}

function proof(context, period, from, answer) {
  if (answer?.error?.status === 404) {
    if (context.archive) {
      return section("proof", "Proof", null, el("p", null, "An archive holds no checkpoint. Check it against one that was kept, with ",
        el("code", null, "verify --archive"), "."));
    }
    return section("proof", "Proof", null, el("p", null, "This log has no signed checkpoint, so there is no evidence bundle. Give ",
      el("code", null, "up"), " or ", el("code", null, "worker"), " a ", el("code", null, "--signing-key"), "."));
  }
  return section("proof", "Proof", null, awaited(answer, "The last checkpoint cannot be shown.", ({ head, note }) => {
    const covers = head.sequence >= context.position.sequence, span = { from: period.from, to: covers ? period.to : "" };
    return [
      el("details", null, el("summary", null, `Last signed through fact ${head.sequence}, ${zoned(head.time)}`), el("pre", null, note),
        el("p.muted", null, "This page has not checked the signature. Only a key and checkpoints that were kept elsewhere prove anything.")),
      Date.parse(head.time) < Date.parse(from) ? el("p.note", null, "That is before this period, so there is no bundle for it yet.") : [
        el("p.files", null, el("a.button", { href: api.url(api.hubPath(context.hub, "evidence"), span) }, "Evidence bundle"),
          el("span.muted", null, "It has all policies, and the whole log.")),
        !covers && el("p.note", null, "Its report ends at that checkpoint, which is before the period does."),
        command(context, ["evidence", "write", "evidence.zip"], span),
      ],
    ];
  }));
}

function nothing(place, unmatched) {
  if (unmatched) return `The log shows no policy ${qualified(place)} on any cluster in this period.`;
  return place.search ? `No episode's policy or cluster holds “${place.search}”.` : "No violation was observed in this period.";
}

function list({ place, moment }, { items, more: cut, unmatched, notes }, sums) {
  const boundary = (end, marks = []) => [timeLink(end, moment), marks.map((mark) => el("p.muted", null, mark))];
  const part = (seconds, what) => seconds > 0 && el("p.muted", null, `${duration(seconds)} of it ${what}`);
  return [
    el("p.summary-notes", null, [...notes, ...(sums?.notes ?? [sums ? "The sums could not be made." : "Adding up…"])].join(" ")),
    items.length === 0 ? empty(nothing(place, unmatched)) :
      table("episodes", ["Policy", "Opened", "Closed", "Duration", "What the cluster said"], items.map((episode) => {
        const key = { entity: "policy-cluster", namespace: episode.namespace, name: episode.policy, cluster: episode.cluster }, { closed } = episode;
        return [
          [nameLink("policy", key), " on ", clusterLink(episode.cluster)],
          boundary(episode.opened, episode.openedMarks),
          closed ? [chip(closed.state, route.why(key, closed.fact)), " ", boundary(closed, episode.closedMarks)] : [chip("NonCompliant", route.why(key)), " still open"],
          [duration(episode.durationSeconds), episode.opened.time !== episode.from && el("p.muted", null, "in this period"),
            part(episode.unobservedSeconds, "unobserved"), part(episode.unreachableSeconds, "unreachable")],
          [episode.messages[0].text, episode.messages.length > 1 && el("p.muted", null, `In the end: ${episode.messages.at(-1).text}`)],
        ];
      })),
    cut && (sums?.episodes ? more(items.length, sums.episodes, "the open ones first") : el("p.more", null, "There are more.")),
  ];
}
