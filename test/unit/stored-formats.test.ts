import { expect } from 'chai';
import { definitions, openAPISchema, schemaFields } from '../../src/api/crd.ts';
import { agentLeaseName, derivedName, leakName } from '../../src/api/identity.ts';
import { readVolumeAnnotation } from '../../src/binding/annotation.ts';

const annotated = (text: string) => ({ metadata: { annotations: { 'localvolume.io/volume': text } } }) as never;

describe('what is stored in a cluster', () => {
  const version1 =
    '{"version":1,"uid":"u","followsPolicy":true,"spec":{"accessModes":["ReadWriteOnce"],' +
    '"claimRef":{"name":"data","namespace":"db","uid":"c"},"fsType":"xfs","mkfsOptions":["-K"],"nodeName":"a",' +
    '"poolName":"fast","size":"1Gi","storageClassName":"local","volumeID":"group:key","volumeMode":"Filesystem"}}';

  it("reads version 1 of a PV's annotation whole", () => {
    const { spec, ...rest } = JSON.parse(version1);
    expect(readVolumeAnnotation(annotated(version1))).to.deep.equal({
      ...rest,
      spec: { ...spec, deletionPolicy: 'Delete' },
    });
  });

  it('does not guess at a damaged or newer annotation', () => {
    for (const text of [
      '',
      'null',
      version1.slice(0, -1),
      version1.replace(':1,', ':2,'),
      version1.replace('volumeID', 'id'),
    ]) {
      expect(readVolumeAnnotation(annotated(text)), text).to.equal(undefined);
    }
  });

  it('derives the same names as ever, and valid ones from the longest', () => {
    expect([leakName('worker-1', 'group:key'), agentLeaseName('worker-1')]).to.deep.equal([
      'worker-1-32ffec3bba2f',
      'agent-worker-1',
    ]);
    const longest = `${'a'.repeat(47)}.${'b'.repeat(205)}`;
    for (const name of [derivedName(longest, 'x'), agentLeaseName(longest)])
      expect(name)
        .to.match(/^[a-z][-.a-z0-9]{1,61}[a-z0-9]$/)
        .and.not.match(/[.][-.]/);
  });

  it('describes every field for kubectl explain', () => {
    const fields = definitions.flatMap((definition) => schemaFields(openAPISchema(definition), definition.kind));
    expect(fields.length).to.be.above(100);
    expect(fields.filter(({ schema }) => !schema.description).map(({ path }) => path)).to.deep.equal([]);
  });
});
