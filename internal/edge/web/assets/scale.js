// Maps a span of time onto a width.
import { day, fullDay, hour, minute, offset, second, stamp } from "./format.js";

const steps = [second, 10 * second, minute, 2 * minute, 5 * minute, 10 * minute, 30 * minute, hour, 3 * hour, 6 * hour, 12 * hour,
  fullDay, 2 * fullDay, 7 * fullDay, 30 * fullDay, 90 * fullDay, 365 * fullDay];
const mostTicks = 8;
// This is the share of the width that a tick's label needs.
const roomForTick = 0.08;

const percent = (share) => `${(share * 100).toFixed(3)}%`;

export class Scale {
  constructor(from, to) {
    this.from = from;
    this.length = Math.max(to - from, 1);
  }

  share(time) {
    return Math.min(Math.max((new Date(time) - this.from) / this.length, 0), 1);
  }

  at(time) {
    return { left: percent(this.share(time)) };
  }

  box({ from, to }) {
    return { ...this.at(from), width: percent(this.share(to) - this.share(from)) };
  }

  /** Returns the round times of the zone's clocks. */
  ticks() {
    const step = steps.find((candidate) => this.length / candidate <= mostTicks) ?? this.length / mostTicks;
    const ticks = [], ahead = offset(this.from);
    for (let wall = Math.ceil((this.from + ahead) / step) * step; wall - ahead <= this.from + this.length; wall += step) {
      const at = wall - (step > hour ? offset(wall - ahead) : ahead), text = stamp(at);
      const label = text.endsWith("00:00:00") ? day(at) : text.slice(11, step < minute ? 19 : 16);
      ticks.push({ style: this.at(at), label: 1 - this.share(at) >= roomForTick && label });
    }
    return ticks;
  }
}
