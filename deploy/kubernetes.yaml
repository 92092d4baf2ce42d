# apportion as a second scheduler, with a standby. docs/kubernetes.md explains it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: apportion
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: apportion
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: [list, watch]
  # It gets a pod only to learn what became of a call whose answer was lost.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction, events]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: apportion
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: apportion}
subjects:
  - {kind: ServiceAccount, name: apportion, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: apportion
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    # The Lease is named after --scheduler-name.
    resourceNames: [apportion]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: apportion
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: apportion}
subjects:
  - {kind: ServiceAccount, name: apportion, namespace: kube-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: apportion
  namespace: kube-system
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: apportion}
  template:
    metadata:
      labels: {app.kubernetes.io/name: apportion}
    spec:
      serviceAccountName: apportion
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: apportion}
      containers:
        - name: apportion
          # With a registry of your own in front, unless you have loaded the image onto the nodes.
          image: localhost/apportion:0.1.0
          args: [kubernetes, --policy, /etc/apportion/policy.toml]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: policy, mountPath: /etc/apportion, readOnly: true}
      volumes:
        # Yours to make, so that applying this file again does not overwrite it.
        - name: policy
          configMap: {name: apportion-policy}
