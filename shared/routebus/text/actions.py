"""What a request wants done, and what an operation's wording says that it does."""

import re
from collections.abc import Mapping, Sequence
from enum import IntEnum

from routebus.text.words import words


class Action(IntEnum):
    """`OTHER` is a change that none of the rest describes, such as restarting or merging."""

    UNKNOWN = 0
    LIST = 1
    READ = 2
    CREATE = 3
    UPDATE = 4
    DELETE = 5
    OTHER = 6


READS = (Action.LIST, Action.READ)


def _by_word(table: Mapping[Action, str]) -> dict[str, Action]:
    return {verb: action for action, text in table.items() for verb in words(text)}


_ENGLISH = _by_word(
    {
        Action.LIST: "list enumerate browse",
        Action.READ: """get show display view see read fetch retrieve find search look lookup query check
            describe inspect tell give print obtain download count locate know""",
        Action.CREATE: """create add make new post insert register submit publish upload send book reserve
            place start open file schedule buy purchase order comment""",
        Action.UPDATE: """update edit change modify set patch put rename replace move adjust alter close
            reopen mark enable disable assign reschedule""",
        Action.DELETE: """delete remove destroy drop erase purge wipe clear kill terminate cancel revoke
            discard uninstall unregister truncate""",
        Action.OTHER: """restart reboot stop suspend pause resume merge transfer approve reject deploy install
            reset restore lock unlock sell pay refund archive invite follow subscribe commit push
            fork star pin""",
    }
)
# Spanish, Portuguese, French, German and Russian, whose verbs may stand anywhere in the sentence.
_FOREIGN = _by_word(
    {
        Action.LIST: "listar enumera liste lister auflisten перечисли",
        Action.READ: """muestra muestrame mostrar busca buscar obten obtener consulta consultar dime dame
            encuentra recupera revisa comprueba mostre affiche montre cherche trouve
            zeige zeig suche finde prufe hole покажи найди""",
        Action.CREATE: """crea crear anade agrega envia enviar compra comprar reserva registra publica sube
            inicia abre crie criar cree creer ajoute envoie achete erstelle erstellen hinzufugen fuge sende
            senden kaufe buche bestelle starte eroffne создай добавь отправь""",
        Action.UPDATE: """actualiza actualizar cambia cambiar modifica modificar edita editar ajusta mueve
            cierra renombra activa desactiva asigna atualize altere modifie aktualisiere aktualisieren andere
            andern bearbeite bearbeiten setze verschiebe schliesse aktiviere deaktiviere обнови измени""",
        Action.DELETE: """elimina eliminar borra borrar cancela cancelar revoca exclua apague supprime
            supprimer efface annule losche loschen entferne entfernen storniere stornieren удали удалить
            отмени""",
        Action.OTHER: """reinicia deten suspende fusiona transfiere aprueba rechaza instala restablece
            restaura bloquea vende paga reembolsa archiva invita redemarre arrete transfere vends stoppe
            sperre ubertrage uberweise genehmige installiere verkaufe bezahle erstatte archiviere
            перезапусти останови""",
    }
)
VERBS = _FOREIGN | _ENGLISH

# Chinese, Japanese and Korean verbs are found anywhere, since no space or position marks them.
_UNSPACED = {
    action: re.compile("|".join(verbs.split()))
    for action, verbs in {
        Action.DELETE: "删除 刪除 移除 取消 削除 消去 取り消 キャンセル 삭제 제거 취소 지워",
        Action.UPDATE: """更新 修改 更改 変更 編集 修正 設定し 移動し 閉じて 割り当て 변경 수정 편집 업데이트
            바꿔 설정해 이동해 옮겨 닫아 할당해""",
        Action.CREATE: """创建 新建 添加 发送 作成 追加 登録 送信 購入 予約し 注文し 開始し 投稿し
            アップロード 생성 추가 등록 만들어 보내 구매 예약해 주문해 시작해 업로드 전송""",
        Action.OTHER: """重启 停止 批准 安装 退款 再起動 承認し 転送し 統合し 売却し 返金し リセット
            インストール 재시작 중지해 정지해 승인해 병합해 이체해 판매해 환불해 초기화 설치해""",
        Action.LIST: "列出 一覧 목록",
        Action.READ: """显示 查看 查询 搜索 查找 表示 検索 取得 確認 教えて 見せて 探して 調べて
            조회 검색 확인 보여 알려 찾아 가져와""",
    }.items()
}

_QUESTIONS = frozenset(
    words("""what whats which who whose when where is are does did has was were any many
    much""")
)
_LEAD_INS = frozenset(
    words("""please kindly can could would will you i we d ll m am want wanna need like to help me us let s
    lets hi hello hey ok okay now first firstly then next also and finally lastly just how do should go ahead
    quickly additionally after that afterwards""")
)
_BEFORE_VERB = frozenset(words("please to you and then also kindly"))
_ALSO_NOUNS = frozenset(
    words("""new post book place file schedule purchase order open start set patch put count query view change
    transfer archive lock comment commit push resume stop refund drop mark clear
    fork star pin""")
)
_ARTICLES = frozenset(words("a an the my our this that these all some me us"))
_DETERMINERS = _ARTICLES.union(words("it up on to new one two three"))
_METHODS = {"GET": Action.READ, "HEAD": Action.READ, "PUT": Action.UPDATE, "PATCH": Action.UPDATE}


def requested_actions(text: str, said: Sequence[str]) -> tuple[frozenset[Action], bool]:
    """What one clause asks for, and whether it is a question. `said` is `words(text)`."""
    opening = _opening(said)
    first = said[opening] if said else ""
    if first in VERBS and _is_verb(said, opening):
        # "Find and delete the file" is one clause.
        second = (
            said[opening + 2 : opening + 3] if said[opening + 1 : opening + 2] in (["and"], ["or"]) else ()
        )
        return frozenset(VERBS[word] for word in (first, *second) if word in VERBS), False
    if first in _QUESTIONS:
        return frozenset([Action.READ]), True
    action = _verb_within(text, said, opening)
    if not action and _names_a_property(said[opening : opening + 5]):
        return frozenset([Action.READ]), True
    return frozenset([action] if action else ()), False


def unlisted_verb(said: Sequence[str]) -> str | None:
    """The opening word of a request such as "translate this", which the lists above do not hold."""
    at = _opening(said)
    following = said[at + 1] if at + 1 < len(said) else ""
    is_order = following in _ARTICLES or following.isdigit()
    return said[at] if is_order and said[at] not in VERBS else None


def _names_a_property(said: Sequence[str]) -> bool:
    """ "price of bike 2" and "the due date of issue 4" are questions, though they have no verb."""
    return "of" in (said[2:] if said and said[0] == "the" else said[1:2])


def _opening(said: Sequence[str]) -> int:
    return next((at for at, word in enumerate(said) if word not in _LEAD_INS), 0)


def _is_verb(said: Sequence[str], at: int) -> bool:
    """A request to "order a pizza" asks for a write; "order history" and "open issues" do not."""
    word, following = said[at], said[at + 1 : at + 2]
    if word == "open":
        return following in (["a"], ["an"], ["new"])
    if word not in _ALSO_NOUNS or VERBS[word] not in (Action.CREATE, Action.OTHER) or not following:
        return True
    return following[0] in _DETERMINERS or following[0].isdigit()


def _verb_within(text: str, said: Sequence[str], opening: int) -> Action | None:
    plain = text.isascii()
    if not plain and (found := next((a for a, verbs in _UNSPACED.items() if verbs.search(text)), None)):
        return found
    # An English verb in a sentence of another script may stand anywhere.
    unplaced = not plain and not all(map(str.isascii, said))
    for at in range(opening + 1, len(said)):
        word = said[at]
        if word in VERBS and (
            unplaced or word in _FOREIGN or (said[at - 1] in _BEFORE_VERB and _is_verb(said, at))
        ):
            return VERBS[word]
    return None


def operation_action(
    name: Sequence[str], summary: Sequence[str], method: str | None, read_only: bool | None
) -> Action:
    """What is declared outweighs the wording: `deleteInfo` on a GET is a read."""
    if method == "DELETE" and not read_only:
        return Action.DELETE
    worded = _worded(name, summary) or _METHODS.get(method or "", Action.UNKNOWN)
    if read_only:
        return worded if worded in READS else Action.READ
    # A search sent by POST is not read-only to policy, but it answers a request to read.
    if read_only is False and (not worded or (worded in READS and method != "POST")):
        return Action.OTHER
    return worded


def _worded(name: Sequence[str], summary: Sequence[str]) -> Action:
    opening = summary[0] if summary else ""
    forms = (opening, opening.removesuffix("s"), opening.removesuffix("es"))
    verb = next((form for form in forms if form in _ENGLISH), "")
    if verb in _ALSO_NOUNS and verb not in name[:1] and _DETERMINERS.isdisjoint(summary[1:2]):
        verb = ""
    described = _ENGLISH.get(verb, Action.UNKNOWN)
    named = next((_ENGLISH[word] for word in name if word in _ENGLISH and word not in _ALSO_NOUNS), None)
    action = described if not named or (named in READS and described and described not in READS) else named
    if action is Action.READ and not {"list", "all"}.isdisjoint([*name[-2:], *summary[:3]]):
        return Action.LIST
    return action
