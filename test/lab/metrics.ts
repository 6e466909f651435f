type Labels = Record<string, string>;

/** One scrape, in Prometheus' text format. */
export class Metrics {
  readonly text: string;
  readonly samples: { name: string; labels: Labels; value: number }[];

  constructor(text: string) {
    this.text = text;
    this.samples = [...text.matchAll(/^([\w:]+)(?:\{(.*)\})? (\S+)/gm)].map(
      ([, name = '', labels = '', value = '']) => {
        const pairs = [...labels.matchAll(/(\w+)=("(?:[^"\\]|\\.)*")/g)].map(([, key, quoted = '']) => [
          key,
          JSON.parse(quoted),
        ]);
        return { name, labels: Object.fromEntries(pairs), value: Number(value.replace('Inf', 'Infinity')) };
      },
    );
  }

  /** The sum of the series that have these labels, or undefined if there is none. */
  value(name: string, labels: Labels = {}) {
    const matching = this.samples.filter(
      (sample) => sample.name === name && Object.entries(labels).every(([key, value]) => sample.labels[key] === value),
    );
    return matching.length ? matching.reduce((sum, sample) => sum + sample.value, 0) : undefined;
  }
}
