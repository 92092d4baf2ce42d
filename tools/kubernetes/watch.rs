//! Following pods, nodes and namespaces.

use std::fmt::Debug;
use std::mem;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinSet;

use super::scheduler::{Change, Key, Update};
use super::translate::{Namespace, Node, Pod};

/// A connection that has died in silence is noticed after about this long.
const RECONNECT_SECONDS: u32 = 60;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// The watches end when the set is dropped.
pub(super) fn start(
    client: &Client,
    scheduler_name: &str,
    changes: &UnboundedSender<Change>,
) -> JoinSet<()> {
    let name = scheduler_name.to_owned();
    let pods = Watch {
        api: Api::all(client.clone()),
        // A pod that ends is then delivered as deleted.
        fields: "status.phase!=Succeeded,status.phase!=Failed",
        key: |pod| ResourceExt::uid(pod).unwrap_or_default(),
        translate: Box::new(move |pod| Pod::new(pod, &name)),
        wrap: Change::Pods,
    };
    let nodes = Watch {
        api: Api::all(client.clone()),
        fields: "",
        key: ResourceExt::name_any,
        translate: Box::new(|node| Some(Node::new(node))),
        wrap: Change::Nodes,
    };
    let namespaces = Watch {
        api: Api::all(client.clone()),
        fields: "",
        key: ResourceExt::name_any,
        translate: Box::new(|namespace| Some(Namespace::new(namespace))),
        wrap: Change::Namespaces,
    };
    let mut watches = JoinSet::new();
    watches.spawn(pods.run(changes.clone()));
    watches.spawn(nodes.run(changes.clone()));
    watches.spawn(namespaces.run(changes.clone()));
    watches
}

struct Watch<Object, Translated> {
    api: Api<Object>,
    fields: &'static str,
    key: fn(&Object) -> String,
    translate: Box<dyn Fn(Object) -> Option<Translated> + Send + Sync>,
    wrap: fn(Update<Translated>) -> Change,
}

impl<Object, Translated> Watch<Object, Translated>
where
    Object: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    /// After any error it lists again. A watcher could often resume instead, but would not say when it had caught up.
    async fn run(self, changes: UnboundedSender<Change>) {
        let config = Config::default()
            .fields(self.fields)
            .timeout(RECONNECT_SECONDS);
        let send = |update| drop(changes.send((self.wrap)(update)));
        let mut pause = Duration::ZERO;
        loop {
            let began = Instant::now();
            let mut events = pin!(watcher(self.api.clone(), config.clone()));
            let mut listed = Vec::new();
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::Init) => send(Update::Interrupted),
                    Ok(Event::InitApply(object)) => {
                        let key = self.key_of(&object);
                        listed.extend((self.translate)(object).map(|each| (key, each)));
                    }
                    Ok(Event::InitDone) => send(Update::Listed(mem::take(&mut listed))),
                    Ok(Event::Apply(object)) => send(self.changed(object)),
                    Ok(Event::Delete(object)) => send(Update::Removed(self.key_of(&object))),
                    Err(error) => {
                        tracing::warn!(%error, "cannot watch {}", Object::plural(&()));
                        break;
                    }
                }
            }
            send(Update::Interrupted);
            pause = match began.elapsed() > LONGEST_PAUSE {
                true => SHORTEST_PAUSE,
                false => (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
            };
            tokio::time::sleep(pause).await;
        }
    }

    fn key_of(&self, object: &Object) -> Key {
        (self.key)(object).into()
    }

    fn changed(&self, object: Object) -> Update<Translated> {
        let key = self.key_of(&object);
        match (self.translate)(object) {
            Some(translated) => Update::Changed(key, Box::new(translated)),
            None => Update::Removed(key),
        }
    }
}
