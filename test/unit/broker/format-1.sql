-- A broker's file in format 1. Every release must open it, so this never changes.
PRAGMA application_id = 1296319042;
PRAGMA user_version = 1;
CREATE TABLE messages (
  position INTEGER PRIMARY KEY, queue TEXT NOT NULL, redelivered INTEGER NOT NULL DEFAULT 0, content BLOB NOT NULL);
CREATE TABLE subscriptions (queue TEXT PRIMARY KEY, topic TEXT NOT NULL, selector TEXT NOT NULL);
CREATE TABLE broker (running INTEGER NOT NULL);
INSERT INTO broker VALUES (0);
INSERT INTO subscriptions VALUES ('/durable-subscription/n', '/topic/t', 'a = 1');
INSERT INTO messages VALUES
  (1, '/queue/q', 1, CAST(replace('message-id:ID\cold-1|destination:/queue/q|persistent:true||one', '|', char(10)) AS BLOB)),
  (2, '/durable-subscription/n', 0,
    CAST(replace('message-id:ID\cold-2|destination:/topic/t|persistent:true|a:1||two', '|', char(10)) AS BLOB));
