# NOT RUN by this project's tests, which have no Docker.
# From the repository's root: docker build -f deploy/Dockerfile -t longrein .
FROM node:24-bookworm-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts && rm -rf node_modules/node node_modules/.bin/node
COPY . .
RUN npm run build && npm pack --ignore-scripts && mv longrein-*.tgz /longrein.tgz

FROM node:24-bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap ca-certificates && rm -rf /var/lib/apt/lists/*
WORKDIR /app
# The optional packages for Redis, Kafka and S3. Add those that your config needs.
ARG PACKAGES="ioredis @platformatic/kafka @aws-sdk/client-s3"
RUN --mount=from=build,source=/longrein.tgz,target=/tmp/longrein.tgz \
  echo '{ "type": "module" }' > package.json \
  && npm install --ignore-scripts --no-audit --no-fund /tmp/longrein.tgz $PACKAGES \
  && npm cache clean --force
ENV NODE_ENV=production PATH=/app/node_modules/.bin:$PATH
USER node
# Mount the config folder here. Its modules find their packages in /app/node_modules.
WORKDIR /app/config
EXPOSE 7340
ENTRYPOINT ["longrein"]
CMD ["serve", "--host", "0.0.0.0"]
