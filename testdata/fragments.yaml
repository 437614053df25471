# Valid parts of a StatefulSet, which between them use every object of the schema. The test of
# lint against the API server adds a few to db.yaml, and then mutates them. The form is that of
# variations.yaml, but lists are extended.
- pod:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions: [{key: disk, operator: In, values: [ssd]}, {key: generation, operator: Gt, values: ["3"]}]
            matchFields: [{key: metadata.name, operator: NotIn, values: [node-1]}]
        preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 10, preference: {matchExpressions: [{key: spot, operator: DoesNotExist}]}}
- pod:
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}, namespaces: [prod]}
      podAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: topology.kubernetes.io/zone
            labelSelector: {matchExpressions: [{key: app, operator: In, values: [cache]}]}
            namespaceSelector: {}
- pod:
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          podAffinityTerm:
            topologyKey: zone
            labelSelector: {matchLabels: {app: db}}
            matchLabelKeys: [controller-revision-hash]
            mismatchLabelKeys: [tenant]
- pod:
    tolerations:
    - {key: dedicated, operator: Equal, value: db, effect: NoSchedule}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
- pod:
    topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, minDomains: 3, labelSelector: {matchLabels: {app: db}}}
    - {maxSkew: 2, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: db}}, matchLabelKeys: [tier]}
- pod: {nodeSelector: {disk: ssd}, priorityClassName: high, serviceAccountName: db, imagePullSecrets: [{name: pull}]}
- pod: {schedulingGates: [{name: example.com/quota}], readinessGates: [{conditionType: example.com/joined}]}
- pod: {runtimeClassName: sandbox, overhead: {cpu: 100m}, nodeName: node-1}
- pod:
    dnsPolicy: None
    dnsConfig: {nameservers: [192.0.2.1, "2001:db8::1"], searches: [prod.svc.cluster.local], options: [{name: ndots, value: "2"}]}
    hostAliases: [{ip: 192.0.2.2, hostnames: [old-db]}]
- pod: {hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet}
  container: {ports: [{containerPort: 5432}, {containerPort: 9187, hostPort: 9187}]}
- pod: {hostUsers: false, shareProcessNamespace: true}
  container: {securityContext: {procMount: Unmasked}}
- pod: {hostPID: true, hostIPC: true}
- pod:
    securityContext:
      runAsUser: 999
      runAsGroup: 999
      fsGroup: 999
      fsGroupChangePolicy: OnRootMismatch
      supplementalGroups: [1000]
      seccompProfile: {type: RuntimeDefault}
      seLinuxOptions: {level: "s0:c1"}
      sysctls: [{name: net.core.somaxconn, value: "1024"}, {name: kernel.shmmax, value: "1"}]
- container:
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL], add: [IPC_LOCK]}
      seccompProfile: {type: Localhost, localhostProfile: profiles/db.json}
- container: {securityContext: {appArmorProfile: {type: Localhost, localhostProfile: db}}}
  spec: {template: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/db: localhost/db}}}}
- pod: {securityContext: {seccompProfile: {type: Unconfined}}}
  spec:
    template:
      metadata:
        annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined, controller.kubernetes.io/pod-deletion-cost: "5"}
- container:
    securityContext: {privileged: true}
    volumeMounts: [{name: host, mountPath: /host, mountPropagation: Bidirectional}]
  pod: {volumes: [{name: host, hostPath: {path: /var/lib, type: Directory}}]}
- pod:
    os: {name: windows}
    hostNetwork: true
    securityContext: {windowsOptions: {hostProcess: true, runAsUserName: 'NT AUTHORITY\SYSTEM', gmsaCredentialSpecName: db}}
- pod: {os: {name: linux}}
- container:
    ports: [{name: sql, containerPort: 5432}, {name: gossip, containerPort: 7946, protocol: UDP, hostPort: 7946}]
    readinessProbe: {tcpSocket: {port: sql}, periodSeconds: 5, successThreshold: 2}
    livenessProbe:
      httpGet: {port: 8008, path: /live, httpHeaders: [{name: X-Probe, value: live}]}
      terminationGracePeriodSeconds: 10
    startupProbe: {grpc: {port: 9000}, failureThreshold: 30}
- container: {lifecycle: {postStart: {exec: {command: [warm]}}, preStop: {httpGet: {port: 8008}}}}
- container: {lifecycle: {preStop: {sleep: {seconds: 5}}}}
- container:
    env:
    - {name: MODE, value: primary}
    - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: INDEX, valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}}
    - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
    volumeMounts: [{name: data, mountPath: /own, subPathExpr: $(POD)}]
- container:
    env:
    - {name: USER, valueFrom: {configMapKeyRef: {name: db, key: user}}}
    - {name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password, optional: true}}}
    envFrom: [{configMapRef: {name: db}, prefix: DB_}, {secretRef: {name: db}}]
- container:
    resources:
      requests: {cpu: 500m, memory: 1Gi, hugepages-2Mi: 4Mi}
      limits: {cpu: "2", memory: 1Gi, hugepages-2Mi: 4Mi, example.com/gpu: "1"}
- container: {resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}, {resourceName: memory, restartPolicy: RestartContainer}]}
- pod: {resources: {requests: {cpu: "1"}, limits: {cpu: "4", memory: 4Gi}}}
  container: {resources: {requests: {cpu: 500m}, limits: {memory: 2Gi}}}
- pod: {resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]}
  container: {resources: {claims: [{name: gpu, request: first}]}}
- pod:
    initContainers:
    - {name: setup, image: "busybox:1", volumeMounts: [{name: data, mountPath: /data, subPath: db}], resources: {limits: {cpu: "1"}}}
- pod:
    initContainers:
    - {name: proxy, image: "proxy:1", restartPolicy: Always, startupProbe: {exec: {command: [ready]}}, ports: [{containerPort: 6432}]}
- pod: {containers: [{name: metrics, image: "metrics:1", ports: [{name: metrics, containerPort: 9100}]}]}
- container: {volumeMounts: [{name: config, mountPath: /etc/db, readOnly: true, recursiveReadOnly: Enabled}]}
  pod: {volumes: [{name: config, configMap: {name: db, defaultMode: 420, items: [{key: db.conf, path: conf/db.conf, mode: 256}]}}]}
- pod:
    volumes:
    - {name: keys, secret: {secretName: db, items: [{key: key, path: key}]}}
    - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
    - {name: backup, persistentVolumeClaim: {claimName: backup}}
    - {name: data, emptyDir: {}}
- pod:
    volumes:
    - name: info
      downwardAPI:
        items:
        - {path: labels, fieldRef: {fieldPath: metadata.labels}}
        - {path: cpu, resourceFieldRef: {containerName: db, resource: requests.cpu, divisor: 1m}}
- pod:
    volumes:
    - name: all
      projected:
        sources:
        - secret: {name: db, items: [{key: key, path: key}]}
        - configMap: {name: db, items: [{key: conf, path: conf}]}
        - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}
        - serviceAccountToken: {path: token, audience: vault, expirationSeconds: 600}
- pod:
    volumes:
    - name: trust
      projected:
        sources:
        - clusterTrustBundle: {signerName: example.com/db, labelSelector: {}, path: roots}
        - podCertificate: {signerName: example.com/db, keyType: ED25519, credentialBundlePath: bundle}
- pod: {volumes: [{name: model, image: {reference: "model:1"}}]}
  container: {volumeMounts: [{name: model, mountPath: /model}]}
- pod:
    volumes:
    - name: sort
      ephemeral:
        volumeClaimTemplate:
          metadata: {labels: {use: sort}}
          spec: {accessModes: [ReadWriteOnce], volumeMode: Block, resources: {requests: {storage: 1Gi}}}
  container: {volumeDevices: [{name: sort, devicePath: /dev/sort}]}
- pod:
    volumes:
    - {name: vault, csi: {driver: secrets.example.com, nodePublishSecretRef: {name: vault}, volumeAttributes: {class: db}}}
    - {name: nfs, nfs: {server: nfs.example.com, path: /export}}
    - {name: git, gitRepo: {repository: "https://example.com/db.git", directory: db}}
    - {name: flex, flexVolume: {driver: example.com/lvm, options: {size: 1Gi}}}
- pod:
    volumes:
    - {name: ebs, awsElasticBlockStore: {volumeID: vol-1, partition: 1}}
    - {name: gce, gcePersistentDisk: {pdName: db}}
    - {name: disk, azureDisk: {diskName: db, diskURI: /subscriptions/1/db, kind: Managed}}
    - {name: file, azureFile: {secretName: db, shareName: db}}
    - {name: cinder, cinder: {volumeID: one, secretRef: {name: db}}}
    - {name: vsphere, vsphereVolume: {volumePath: "[store] db.vmdk"}}
- pod:
    volumes:
    - {name: iscsi, iscsi: {targetPortal: "192.0.2.3:3260", iqn: "iqn.2001-04.com.example:db", lun: 1, initiatorName: eui.0123456789abcdef}}
    - {name: fc, fc: {targetWWNs: ["500a0982991b8dc5"], lun: 2}}
    - {name: rbd, rbd: {monitors: ["192.0.2.4:6789"], image: db}}
    - {name: ceph, cephfs: {monitors: ["192.0.2.4:6789"]}}
- pod:
    volumes:
    - {name: gluster, glusterfs: {endpoints: gluster, path: db}}
    - {name: flocker, flocker: {datasetName: db}}
    - {name: quobyte, quobyte: {registry: "registry:7861", volume: db}}
    - {name: photon, photonPersistentDisk: {pdID: one}}
    - {name: portworx, portworxVolume: {volumeID: one}}
    - {name: scaleio, scaleIO: {gateway: "https://example.com", system: db, volumeName: db, secretRef: {name: db}}}
    - {name: storageos, storageos: {volumeName: db, secretRef: {name: db}}}
- pod: {volumes: [{name: env, emptyDir: {}}]}
  container: {env: [{name: FILE, valueFrom: {fileKeyRef: {volumeName: env, path: db.env, key: FILE}}}]}
- container: {restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}]}
- claim: {spec: {dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: nightly}}}
- claim:
    spec:
      dataSource: {kind: PersistentVolumeClaim, name: seed}
      dataSourceRef: {kind: PersistentVolumeClaim, name: seed}
- claim: {spec: {dataSourceRef: {apiGroup: example.com, kind: Backup, name: nightly, namespace: backups}}}
- claim:
    metadata: {labels: {backup: daily}, annotations: {note: one}, finalizers: [example.com/backup]}
    spec: {selector: {matchExpressions: [{key: disk, operator: Exists}]}, volumeAttributesClassName: gold}
- spec:
    podManagementPolicy: Parallel
    minReadySeconds: 10
    ordinals: {start: 1}
    persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
    updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
- metadata:
    finalizers: [example.com/backup]
    ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: db, uid: "1", controller: true}]
