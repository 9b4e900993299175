# The Secret holds the accessKey and secretKey of the bucket's owner:
#   kubectl -n media create secret generic photos-owner --from-literal=accessKey=... --from-literal=secretKey=...
apiVersion: keywake.dev/v1alpha1
kind: BucketNotification
metadata:
  name: new-photos
  namespace: media
spec:
  bucket: photos
  topic: audit
  credentialsSecretRef: { name: photos-owner }
  events: ["s3:ObjectCreated:*"]
  filter:
    keyFilters:
      - { name: suffix, value: .jpg }
