//! Removing and setting members of JSON, with every other value left as it was written.

use super::pointer::Pointer;
use super::reader::{Reader, unquote};

/// Gives `json` without the members at `removed`, and with the member of `set` given that JSON as its
/// value. An item of an array is never removed, since that would move the others. Gives `None` if no
/// object is there to hold the member of `set`.
pub(crate) fn edit(
    json: &str,
    removed: &[Pointer],
    set: Option<(&Pointer, &str)>,
) -> Option<String> {
    let removed: Vec<_> = removed.iter().map(|it| &it.0[..]).collect();
    let mut edited = String::with_capacity(json.len());
    write(json, &removed, set.map(|(at, value)| (&at.0[..], value)), &mut edited)?;
    Some(edited)
}

fn write(
    json: &str,
    removed: &[&[String]],
    mut set: Option<(&[String], &str)>,
    out: &mut String,
) -> Option<()> {
    let mut reader = Reader::new(json);
    let open = reader.token();
    if set.is_some() && open != "{" {
        return None;
    } else if (removed.is_empty() && set.is_none()) || !matches!(open, "{" | "[") {
        out.push_str(json);
        return Some(());
    }
    out.push_str(open);
    let (start, mut index) = (out.len(), 0_usize);
    let separate = |out: &mut String| out.extend((out.len() > start).then_some(','));
    while reader.next_item() {
        let quoted = (open == "{").then(|| reader.member_name());
        let name = quoted.map_or_else(|| Some(index.to_string().into()), unquote);
        let (name, value) = (name.unwrap_or_default(), reader.value());
        index += 1;
        let inside = removed.iter().filter(|path| path.first().is_some_and(|step| *step == name));
        let inside: Vec<_> = inside.map(|path| &path[1..]).collect();
        let is_replaced = set.is_some_and(|(path, _)| matches!(path, [last] if *last == name));
        if quoted.is_some() && (is_replaced || inside.iter().any(|rest| rest.is_empty())) {
            continue;
        }
        separate(out);
        out.extend(quoted.into_iter().flat_map(|quoted| [quoted, ":"]));
        let set_inside = set.take_if(|(path, _)| path.first().is_some_and(|step| *step == name));
        write(value, &inside, set_inside.map(|(path, value)| (&path[1..], value)), out)?;
    }
    if let Some((path, value)) = set {
        let [name] = path else { return None };
        separate(out);
        out.extend([&serde_json::to_string(name).ok()?, ":", value]);
    }
    out.push(if open == "{" { '}' } else { ']' });
    Some(())
}
