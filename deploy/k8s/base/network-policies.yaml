# Who may call each service. ../components/pods refuses the rest.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sureloop-gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sureloop-gateway}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {sureloop/ingress: "true"}
      ports: [{port: 8000}]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: sureloop-asr}
      ports: [{port: 8000}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sureloop-storage
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sureloop-storage}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/part-of: sureloop}
        - namespaceSelector:
            matchLabels: {sureloop/tool-team: "true"}
          podSelector:
            matchLabels: {app.kubernetes.io/component: runner}
      ports: [{port: 8000}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sureloop-asr
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sureloop-asr}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: sureloop-gateway}
      ports: [{port: 8000}]
---
# For a receiver of webhooks in this cluster, on any port. One outside it is reached on 443.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sureloop-agent-loop
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sureloop-agent-loop}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {sureloop/webhooks: "true"}
